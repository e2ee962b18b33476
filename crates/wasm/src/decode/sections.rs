//! Reads the declarations out of validated sections.

use wasmparser::{
    AbstractHeapType, CompositeInnerType, DataKind, ElementItems, ElementKind, ExternalKind, KnownCustom, Name,
    Operator, Payload, SectionLimited, TableInit, TypeRef, ValType,
};

use super::malformed;
use crate::error::{Error, Result};
use crate::info::{ConstExpr, ConstStep, DataSegment, ElementSegment, Import, Item, ModuleInfo, Placement};
use crate::types::{Bounds, FunctionType, GlobalType, HeapType, TableType, WasmType};

pub(super) fn read(info: &mut ModuleInfo, payload: Payload<'_>) -> Result<()> {
    match payload {
        Payload::TypeSection(section) => each(section, |group, _| {
            info.type_groups.push(group.types().len() as u32);
            group.into_types_and_offsets().try_for_each(|(offset, ty)| {
                info.types.push(function_type(&ty, offset)?);
                Ok(())
            })
        }),
        Payload::ImportSection(section) => section.into_imports_with_offsets().try_for_each(|import| {
            let (offset, import) = import.map_err(malformed)?;
            let item = declare_import(info, import.ty, offset)?;
            info.imports.push(Import { module: import.module.into(), name: import.name.into(), item, offset });
            Ok(())
        }),
        Payload::FunctionSection(section) => extend(&mut info.functions, section, |ty, _| Ok(ty)),
        Payload::TableSection(section) => extend(&mut info.tables, section, |table, offset| {
            info.table_values.push(match &table.init {
                TableInit::RefNull => ConstExpr::of(ConstStep::Scalar(0)),
                TableInit::Expr(expression) => const_expr(expression)?,
            });
            table_type(table.ty, offset)
        }),
        Payload::MemorySection(section) => extend(&mut info.memories, section, |ty, _| Ok(memory_bounds(ty))),
        Payload::TagSection(section) => extend(&mut info.tags, section, |tag, _| Ok(tag.func_type_idx)),
        Payload::GlobalSection(section) => extend(&mut info.globals, section, |global, offset| {
            info.global_values.push(const_expr(&global.init_expr)?);
            global_type(global.ty, offset)
        }),
        Payload::ExportSection(section) => {
            extend(&mut info.exports, section, |export, _| Ok((export.name.into(), exported_item(export))))?;
            info.exports.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
            Ok(())
        }
        Payload::StartSection { func, .. } => {
            info.start = Some(func);
            Ok(())
        }
        Payload::ElementSection(section) => extend(&mut info.elements, section, |element, _| element_segment(element)),
        Payload::DataSection(section) => {
            info.data_bytes.reserve_exact((section.range().end - section.range().start) as usize);
            extend(&mut info.data, section, |data, _| {
                let active = match &data.kind {
                    DataKind::Passive => None,
                    DataKind::Active { memory_index, offset_expr } => Some(placement(*memory_index, offset_expr)?),
                };
                let start = info.data_bytes.len();
                info.data_bytes.extend_from_slice(data.data);
                Ok(DataSegment { bytes: start..info.data_bytes.len(), active })
            })
        }
        Payload::CustomSection(section) => {
            if let KnownCustom::Name(subsections) = section.as_known() {
                read_names(info, subsections);
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn each<'a, T: wasmparser::FromReader<'a>>(
    section: SectionLimited<'a, T>,
    mut read: impl FnMut(T, u64) -> Result<()>,
) -> Result<()> {
    section.into_iter_with_offsets().try_for_each(|item| item.map_err(malformed).and_then(|(at, item)| read(item, at)))
}

fn extend<'a, T: wasmparser::FromReader<'a>, U>(
    list: &mut Vec<U>,
    section: SectionLimited<'a, T>,
    mut convert: impl FnMut(T, u64) -> Result<U>,
) -> Result<()> {
    list.reserve_exact(section.count() as usize);
    each(section, |item, offset| convert(item, offset).map(|item| list.push(item)))
}

fn declare_import(info: &mut ModuleInfo, ty: TypeRef, offset: u64) -> Result<Item> {
    fn add<T>(list: &mut Vec<T>, count: &mut u32, item: T) -> u32 {
        list.push(item);
        *count = list.len() as u32;
        *count - 1
    }
    let counts = &mut info.imported;
    Ok(match ty {
        TypeRef::Func(ty) | TypeRef::FuncExact(ty) => {
            Item::Function(add(&mut info.functions, &mut counts.functions, ty))
        }
        TypeRef::Table(ty) => Item::Table(add(&mut info.tables, &mut counts.tables, table_type(ty, offset)?)),
        TypeRef::Memory(ty) => Item::Memory(add(&mut info.memories, &mut counts.memories, memory_bounds(ty))),
        TypeRef::Global(ty) => Item::Global(add(&mut info.globals, &mut counts.globals, global_type(ty, offset)?)),
        TypeRef::Tag(tag) => Item::Tag(add(&mut info.tags, &mut counts.tags, tag.func_type_idx)),
    })
}

fn exported_item(export: wasmparser::Export<'_>) -> Item {
    match export.kind {
        ExternalKind::Func | ExternalKind::FuncExact => Item::Function(export.index),
        ExternalKind::Table => Item::Table(export.index),
        ExternalKind::Memory => Item::Memory(export.index),
        ExternalKind::Global => Item::Global(export.index),
        ExternalKind::Tag => Item::Tag(export.index),
    }
}

fn element_segment(element: wasmparser::Element<'_>) -> Result<ElementSegment> {
    let mut items = Vec::new();
    let active = match &element.kind {
        ElementKind::Declared => return Ok(ElementSegment { items, active: None }),
        ElementKind::Passive => None,
        ElementKind::Active { table_index, offset_expr } => Some(placement(table_index.unwrap_or(0), offset_expr)?),
    };
    match element.items {
        ElementItems::Functions(list) => extend(&mut items, list, |it, _| Ok(ConstExpr::of(ConstStep::Function(it))))?,
        ElementItems::Expressions(_, list) => extend(&mut items, list, |expression, _| const_expr(&expression))?,
    }
    Ok(ElementSegment { items, active })
}

fn placement(target: u32, offset: &wasmparser::ConstExpr<'_>) -> Result<Placement> {
    Ok(Placement { target, offset: const_expr(offset)? })
}

fn const_expr(expression: &wasmparser::ConstExpr<'_>) -> Result<ConstExpr> {
    let mut reader = expression.get_operators_reader();
    let mut steps = smallvec::SmallVec::new();
    loop {
        let (operator, offset) = reader.read_with_offset().map_err(malformed)?;
        steps.push(match operator {
            Operator::End => return Ok(ConstExpr(steps)),
            Operator::I32Const { value } => ConstStep::Scalar((value as u32).into()),
            Operator::I64Const { value } => ConstStep::Scalar(value as u64),
            Operator::F32Const { value } => ConstStep::Scalar(value.bits().into()),
            Operator::F64Const { value } => ConstStep::Scalar(value.bits()),
            Operator::V128Const { value } => ConstStep::Vector(*value.bytes()),
            Operator::RefNull { .. } => ConstStep::Scalar(0),
            Operator::RefFunc { function_index } => ConstStep::Function(function_index),
            Operator::GlobalGet { global_index } => ConstStep::Global(global_index),
            Operator::I32Add => ConstStep::Add { bits: 32 },
            Operator::I32Sub => ConstStep::Sub { bits: 32 },
            Operator::I32Mul => ConstStep::Mul { bits: 32 },
            Operator::I64Add => ConstStep::Add { bits: 64 },
            Operator::I64Sub => ConstStep::Sub { bits: 64 },
            Operator::I64Mul => ConstStep::Mul { bits: 64 },
            other => return Err(super::unsupported_operator(&other, offset)),
        });
    }
}

fn function_type(ty: &wasmparser::SubType, offset: u64) -> Result<FunctionType> {
    let list = |types: &[ValType]| types.iter().map(|&ty| value_type(ty, offset)).collect::<Result<_>>();
    match &ty.composite_type.inner {
        CompositeInnerType::Func(function) if ty.is_final && ty.supertype_idxs.is_empty() => {
            Ok(FunctionType { params: list(function.params())?, results: list(function.results())? })
        }
        CompositeInnerType::Func(_) => Err(Error::needs_gc("a `sub` type", offset)),
        _ => Err(Error::needs_gc("a struct or array type", offset)),
    }
}

fn value_type(ty: ValType, offset: u64) -> Result<WasmType> {
    let reference = match ty {
        ValType::I32 => return Ok(WasmType::I32),
        ValType::I64 => return Ok(WasmType::I64),
        ValType::F32 => return Ok(WasmType::F32),
        ValType::F64 => return Ok(WasmType::F64),
        ValType::V128 => return Ok(WasmType::V128),
        ValType::Ref(reference) => reference,
    };
    let heap = match reference.heap_type() {
        wasmparser::HeapType::Concrete(index) => index.as_module_index().map(HeapType::Concrete),
        wasmparser::HeapType::Abstract { ty, .. } => match ty {
            AbstractHeapType::Func => Some(HeapType::Func),
            AbstractHeapType::Extern => Some(HeapType::Extern),
            AbstractHeapType::Exn => Some(HeapType::Exn),
            AbstractHeapType::NoFunc => Some(HeapType::NoFunc),
            AbstractHeapType::NoExtern => Some(HeapType::NoExtern),
            AbstractHeapType::NoExn => Some(HeapType::NoExn),
            _ => None,
        },
        wasmparser::HeapType::Exact(_) => None,
    };
    let heap = heap.ok_or_else(|| Error::needs_gc(format_args!("the type `{reference}`"), offset))?;
    Ok(WasmType::Ref { nullable: reference.is_nullable(), heap })
}

fn table_type(ty: wasmparser::TableType, offset: u64) -> Result<TableType> {
    let bounds = Bounds { min: ty.initial, max: ty.maximum, is_64: ty.table64 };
    Ok(TableType { element: value_type(ty.element_type.into(), offset)?, bounds })
}

fn memory_bounds(ty: wasmparser::MemoryType) -> Bounds {
    Bounds { min: ty.initial, max: ty.maximum, is_64: ty.memory64 }
}

fn global_type(ty: wasmparser::GlobalType, offset: u64) -> Result<GlobalType> {
    Ok(GlobalType { content: value_type(ty.content_type, offset)?, mutable: ty.mutable })
}

/// A damaged custom section does not make a module invalid, so this keeps the names before the damage.
fn read_names(info: &mut ModuleInfo, subsections: wasmparser::NameSectionReader<'_>) {
    for subsection in subsections.map_while(Result::ok) {
        if let Name::Function(names) = subsection {
            info.names.extend(names.into_iter().map_while(Result::ok).map(|it| (it.index, it.name.into())));
        }
    }
}

/// Gives a function that has no name that of its export, and sorts the names.
pub(super) fn name_exported_functions(info: &mut ModuleInfo) {
    for (name, item) in &info.exports {
        if let Item::Function(index) = *item {
            info.names.push((index, name.clone()));
        }
    }
    info.names.sort_by_key(|&(index, _)| index);
    info.names.dedup_by_key(|&mut (index, _)| index);
}
