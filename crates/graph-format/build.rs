//! Generates the protobuf messages from `tensorflow.proto`, and their descriptors for the text format.

use std::path::PathBuf;

use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=tensorflow.proto");
    let descriptors = protox::compile(["tensorflow.proto"], ["."])?;
    std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    // Ordered maps make the written bytes depend on the graph alone.
    Ok(prost_build::Config::new().btree_map(["."]).compile_fds(descriptors)?)
}
