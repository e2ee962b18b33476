//! Checks that what is given for an import has the type that the module wants.

use std::sync::Arc;

use super::{HostFunction, Object, State};
use crate::error::{Error, ErrorKind, Location, Result, printable};
use crate::info::{Import, Item, ModuleInfo};
use crate::types::{Bounds, GlobalType, TableType, TypeId};

/// What can be given for an import.
#[derive(Clone)]
pub(crate) enum Definition {
    Object { store: u64, object: Object },
    Host(Arc<HostFunction>),
}

/// The type of an import or a definition, with the store's numbers for function types.
#[derive(Clone, Copy)]
enum ObjectType {
    Function(TypeId),
    Table(TableType),
    Memory(Bounds),
    Global(GlobalType),
    Tag(TypeId),
}

impl ObjectType {
    fn wanted(info: &ModuleInfo, ids: &[TypeId], item: Item) -> Self {
        match item {
            Item::Function(index) => Self::Function(ids[info.functions[index as usize] as usize]),
            Item::Table(index) => Self::Table(info.tables[index as usize].canonical(ids)),
            Item::Memory(index) => Self::Memory(info.memories[index as usize]),
            Item::Global(index) => Self::Global(info.globals[index as usize].canonical(ids)),
            Item::Tag(index) => Self::Tag(ids[info.tags[index as usize] as usize]),
        }
    }

    fn matches(self, wanted: Self) -> bool {
        match (self, wanted) {
            (Self::Function(given), Self::Function(wanted)) | (Self::Tag(given), Self::Tag(wanted)) => given == wanted,
            (Self::Table(given), Self::Table(wanted)) => {
                given.element == wanted.element && given.bounds.matches(wanted.bounds)
            }
            (Self::Memory(given), Self::Memory(wanted)) => given.matches(wanted),
            (Self::Global(given), Self::Global(wanted)) if wanted.mutable => given == wanted,
            (Self::Global(given), Self::Global(wanted)) => !given.mutable && given.content.matches(wanted.content),
            _ => false,
        }
    }
}

impl State {
    /// `ids` are the store's numbers for the module's types.
    pub(super) fn check_import(
        &mut self,
        info: &ModuleInfo,
        ids: &[TypeId],
        import: &Import,
        definition: Option<&Definition>,
    ) -> Result<Definition> {
        let refuse = |problem: &str| {
            let message = format!("the import `{}` `{}` {problem}", printable(&import.module), printable(&import.name));
            Error::new(ErrorKind::Link, message).at(Location::Offset(import.offset))
        };
        let definition = definition.ok_or_else(|| refuse("is not defined"))?;
        let given = match definition {
            Definition::Host(function) => {
                ObjectType::Function(self.types.register(std::slice::from_ref(&function.ty), &[1])[0])
            }
            Definition::Object { store, object } if *store == self.id => self.object_type(*object),
            Definition::Object { .. } => return Err(refuse("belongs to another store")),
        };
        let wanted = ObjectType::wanted(info, ids, import.item);
        if !given.matches(wanted) {
            return Err(refuse(&format!("should be {}, but is {}", self.describe(wanted), self.describe(given))));
        }
        Ok(definition.clone())
    }

    fn object_type(&self, object: Object) -> ObjectType {
        match object {
            Object::Function(record) => ObjectType::Function(self.function_type(record)),
            Object::Table(index) => ObjectType::Table(self.tables[index].ty),
            Object::Memory(index) => ObjectType::Memory(self.memories[index].bounds),
            Object::Global(index) => ObjectType::Global(self.globals[index].ty),
            Object::Tag(index) => ObjectType::Tag(self.tags[index]),
        }
    }

    fn describe(&self, ty: ObjectType) -> String {
        match ty {
            ObjectType::Function(id) => format!("a function {}", self.types.get(id)),
            ObjectType::Table(table) => format!("a table {} {}", table.bounds, table.element),
            ObjectType::Memory(bounds) => format!("a memory {bounds}"),
            ObjectType::Global(GlobalType { content, mutable: true }) => format!("a mutable global {content}"),
            ObjectType::Global(GlobalType { content, mutable: false }) => format!("a constant global {content}"),
            ObjectType::Tag(id) => format!("a tag {}", self.types.get(id)),
        }
    }
}
