use aloop_codegen::{Cpu, FrameStep};
use expect_test::expect;

use crate::{check, compile};

const EARLY_EXIT: &str = "fn f(p: i32) -> (i32) {
    branch p, work, done(0)
    work:; call f1(); call f1(); jump done(p)
    done(result: i32):; return result }";

#[test]
fn an_early_exit_builds_no_frame() {
    check(
        EARLY_EXIT,
        expect![[r#"
            00 test edi,edi
            02 je 15h
            04 push rbx
            05 mov ebx,edi
            07 call 0Ch
            0C call 11h
            11 mov eax,ebx
            13 pop rbx
            14 ret
            15 xor eax,eax
            17 ret
            18 pop rbx
            19 ret
        "#]],
    );
}

#[test]
fn the_depth_is_known_at_every_call() {
    let compiled = compile(Cpu::X86_64V3, EARLY_EXIT).unwrap();
    let depth =
        |at| compiled.frame_steps.iter().rfind(|step: &&FrameStep| step.offset <= at).map_or(0, |step| step.depth);
    assert_eq!(compiled.sites.iter().map(|site| depth(site.offset)).collect::<Vec<_>>(), [8, 8]);
    assert_eq!(depth(compiled.text_bytes - 1), 0);
}
