//! Inputs beside what gofmt makes of them.

#[track_caller]
fn assert_formats(source: &str, wanted: &str) {
    for input in [source.to_owned(), format!("\u{feff}{}", source.replace('\n', "\r\n")), wanted.to_owned()] {
        let formatted = aloop_go_format::format(input.as_bytes()).unwrap_or_else(|tree| panic!("{:?}", tree.errors));
        assert_eq!(String::from_utf8(formatted).unwrap(), wanted, "from {input:?}");
    }
}

/// The file has inputs and outputs in turn, between lines of dashes.
#[test]
fn the_samples_match() {
    let parts: Vec<_> = include_str!("samples.txt").split("-----\n").collect();
    assert!(parts.len() > 10 && parts.len() % 2 == 0);
    parts.chunks(2).for_each(|pair| assert_formats(pair[0], pair[1]));
}

#[test]
fn parentheses_stay_around_a_generic_literal_in_a_header() {
    let source = "package p\n\nfunc f() {\n\tif (x == T[int]{}) {\n\t}\n}\n";
    assert_formats(source, source);
}

#[test]
fn syntax_errors_are_returned() {
    let tree = aloop_go_format::format(b"package p\nvar _ = a[::]\n").unwrap_err();
    assert_eq!(tree.errors[0].message, "syntax error: middle index required in 3-index slice");
}
