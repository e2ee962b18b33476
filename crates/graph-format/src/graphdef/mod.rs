//! TensorFlow's protobuf formats.

mod attributes;
pub(crate) mod axes;
mod checkpoint;
mod import;
pub(crate) mod saved_model;
mod write;

use std::sync::LazyLock;

use prost::Message;
use prost_reflect::text_format::FormatOptions;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use rustc_hash::FxHashMap;

use crate::ir::{Attr, MAX_NESTING};
use crate::{Error, Loops, Model, Result, Selection, ensure, error};

#[allow(clippy::all, dead_code)]
mod proto {
    include!(concat!(env!("OUT_DIR"), "/tensorflow.rs"));
}

static GRAPH: LazyLock<MessageDescriptor> = LazyLock::new(|| {
    let pool = DescriptorPool::decode(&include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"))[..]);
    pool.ok().and_then(|pool| pool.get_message_by_name("tensorflow.GraphDef")).expect("the build made it")
});

pub(crate) fn read_binary(bytes: &[u8], selection: &Selection) -> Result<Model> {
    let graph = proto::GraphDef::decode(bytes).map_err(|it| error!("the GraphDef is truncated or damaged: {it}"))?;
    import::Importer::new(&graph)?.select(selection)
}

pub(crate) fn read_text(text: &str, selection: &Selection) -> Result<Model> {
    let starts = node_starts(text)?;
    let message = DynamicMessage::parse_text_format(GRAPH.clone(), text).map_err(|error| {
        let label = miette::Diagnostic::labels(&error).and_then(|mut labels| labels.next());
        let before = text.get(..label.map_or(text.len(), |label| label.offset())).unwrap_or(text);
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count();
        Error::new(error).at(Some((before.matches('\n').count() as u32 + 1, column as u32 + 1)))
    })?;
    let graph: proto::GraphDef = message.transcode_to().map_err(Error::new)?;
    let mut importer = import::Importer::new(&graph)?;
    let inner = graph.library.iter().flat_map(|it| &it.function).flat_map(|it| &it.node_def);
    let mut positions = FxHashMap::default();
    positions.extend(graph.node.iter().map(std::ptr::from_ref).zip(starts[0].iter().copied()));
    positions.extend(inner.map(std::ptr::from_ref).zip(starts[1].iter().copied()));
    importer.positions = positions;
    importer.select(selection)
}

pub(crate) fn read_tensor_text(text: &str) -> Result<Attr> {
    node_starts(text)?;
    let descriptor = GRAPH.parent_pool().get_message_by_name("tensorflow.Tensor").expect("the build made it");
    let message = DynamicMessage::parse_text_format(descriptor, text).map_err(Error::new)?;
    attributes::read_tensor(&message.transcode_to().map_err(Error::new)?)
}

/// The positions of the graph's nodes, and of its functions' nodes. It also bounds the parser's recursion.
fn node_starts(text: &str) -> Result<[Vec<(u32, u32)>; 2]> {
    let (mut starts, mut depth) = ([Vec::new(), Vec::new()], 0usize);
    for (line, number) in text.lines().zip(1..) {
        let (mut quote, mut is_escaped) = (None, false);
        for (at, byte) in line.bytes().enumerate() {
            match (quote, byte) {
                (Some(_), _) if is_escaped => is_escaped = false,
                (Some(_), b'\\') => is_escaped = true,
                (Some(_), _) => quote = quote.filter(|&open| open != byte),
                (_, b'"' | b'\'') => quote = Some(byte),
                (_, b'#') => break,
                (_, b'}' | b'>') => depth = depth.saturating_sub(1),
                (_, b'{' | b'<') => {
                    let field = line[..at].trim_end_matches([' ', ':']);
                    for (word, starts) in ["node", "node_def"].into_iter().zip(&mut starts) {
                        starts.extend(field.strip_suffix(word).map(|before| (number, before.len() as u32 + 1)));
                    }
                    depth += 1;
                    ensure!(depth <= MAX_NESTING, "messages nest over {MAX_NESTING} deep at line {number}");
                }
                _ => {}
            }
        }
    }
    Ok(starts)
}

pub(crate) fn write_binary(model: &Model, loops: Loops) -> Result<Vec<u8>> {
    Ok(write::graph(model, loops)?.encode_to_vec())
}

pub(crate) fn write_text(model: &Model, loops: Loops) -> Result<String> {
    let message = DynamicMessage::decode(GRAPH.clone(), &write_binary(model, loops)?[..]).map_err(Error::new)?;
    Ok(message.to_text_format_with_options(&FormatOptions::new().pretty(true)) + "\n")
}
