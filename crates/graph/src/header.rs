//! The C header of a compiled model.

use crate::emit::CONTEXT_HEADER_BYTES;
use crate::model::Lowered;
use crate::{MAX_RANK, Port};

pub(crate) fn text(lowered: &Lowered, prefix: &str) -> String {
    // A name must not end its comment, start another, or make a trigraph.
    let line = |(index, port): (usize, &Port)| {
        format!(
            " *   {index}  {}\n",
            port.to_string().replace("*/", "*\\/").replace("/*", "/\\*").replace("??", "?\\?")
        )
    };
    let list = |ports: &[Port]| ports.iter().enumerate().map(line).collect::<String>();
    let fields = [
        ("@INPUT_LIST@", list(&lowered.inputs)),
        ("@OUTPUT_LIST@", list(&lowered.outputs)),
        ("@INPUT_COUNT@", lowered.inputs.len().to_string()),
        ("@OUTPUT_COUNT@", lowered.outputs.len().to_string()),
        ("@MAX_RANK@", MAX_RANK.to_string()),
        ("@WORDS@", ((lowered.built.context_bytes - CONTEXT_HEADER_BYTES as usize) / 8).to_string()),
        ("@prefix@", prefix.into()),
        ("@PREFIX@", prefix.to_ascii_uppercase()),
    ];
    // The lists go in last, so that nothing in a name is taken for a field.
    let text = fields[2..]
        .iter()
        .fold(include_str!("header.h.in").to_owned(), |text, (field, value)| text.replace(field, value));
    let (before, rest) = text.split_once(fields[0].0).expect("the template lists the inputs");
    format!("{before}{}{}", fields[0].1, rest.replace(fields[1].0, &fields[1].1))
}
