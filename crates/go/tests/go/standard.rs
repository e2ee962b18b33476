//! The standard library, which needs Go 1.26 on the PATH.

use aloop_go::Platform;

use crate::{check, facts, messages};

#[test]
fn the_standard_library_has_no_errors_and_all_its_facts() {
    if std::process::Command::new("go").arg("version").output().is_err() {
        assert!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "go is missing");
        return eprintln!("skipped: it needs go");
    }
    for platform in [Platform::LinuxAmd64, Platform::LinuxArm64, Platform::Wasip1] {
        let program = check("std".into(), platform, None);
        assert_eq!(messages(&program), "", "{platform:?}");
        assert!(program.packages.len() > 300);
        facts::assert_complete(&program);
    }
}
