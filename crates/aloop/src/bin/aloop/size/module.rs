//! The functions of a WebAssembly module, and which of them calls which.

use std::collections::VecDeque;

use aloop_go_compile::Item;
use wasmparser::{ElementItems, ExternalKind, KnownCustom, Name, Operator, Parser, Payload, Result, TypeRef};

/// The functions by index, then the table, which any indirect call uses, and the data.
pub fn items(binary: &[u8]) -> Result<Vec<Item>> {
    const TABLE: u32 = u32::MAX;
    let (mut items, mut uses, mut roots) = (Vec::new(), Vec::new(), Vec::new());
    let (mut in_table, mut data_bytes, mut names) = (Vec::new(), 0, Vec::new());
    let mut add = |name: Option<String>, bytes: usize, is_code: bool, used: Vec<u32>| {
        items.push(Item { name: name.unwrap_or(format!("function {}", items.len())), is_code, bytes, user: None });
        uses.push(used);
    };
    for payload in Parser::new(0).parse_all(binary) {
        match payload? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    if let wasmparser::Import { module, name, ty: TypeRef::Func(_) } = import? {
                        add(Some(format!("{module}.{name}")), 0, true, Vec::new());
                    }
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    roots.extend(Some(export?).filter(|it| it.kind == ExternalKind::Func).map(|it| it.index as usize));
                }
            }
            Payload::StartSection { func, .. } => roots.push(func as usize),
            Payload::ElementSection(elements) => {
                for element in elements {
                    if let ElementItems::Functions(functions) = element?.items {
                        in_table.extend(functions.into_iter().collect::<Result<Vec<_>>>()?);
                    }
                }
            }
            Payload::CodeSectionEntry(body) => {
                let mut used = Vec::new();
                for operator in body.get_operators_reader()? {
                    match operator? {
                        Operator::Call { function_index }
                        | Operator::ReturnCall { function_index }
                        | Operator::RefFunc { function_index } => used.push(function_index),
                        Operator::CallIndirect { .. } | Operator::ReturnCallIndirect { .. } => used.push(TABLE),
                        _ => {}
                    }
                }
                add(None, body.as_bytes().len(), true, used);
            }
            Payload::DataSection(data) => data_bytes = (data.range().end - data.range().start) as usize,
            Payload::CustomSection(section) => {
                let KnownCustom::Name(parts) = section.as_known() else { continue };
                for part in parts {
                    if let Name::Function(map) = part? {
                        names = map.into_iter().collect::<Result<_>>()?;
                    }
                }
            }
            _ => {}
        }
    }
    add(Some("(the table)".into()), 0, false, in_table);
    add(Some("(data)".into()), data_bytes, false, Vec::new());
    let table = items.len() - 2;
    names.iter().filter(|it| (it.index as usize) < table).for_each(|it| items[it.index as usize].name = it.name.into());
    // The table's turn comes when no call leads further.
    let mut work: VecDeque<_> = roots.into_iter().filter(|&root| root < table).map(|root| (root, root)).collect();
    let mut table_user = None;
    while let Some((index, user)) = work.pop_front().or_else(|| table_user.take().map(|user| (table, user))) {
        if items[index].user.is_none() {
            items[index].user = Some(user);
            table_user = table_user.or(uses[index].contains(&TABLE).then_some(index));
            work.extend(uses[index].iter().map(|&used| (used as usize, index)).filter(|it| it.0 < table));
        }
    }
    Ok(items)
}
