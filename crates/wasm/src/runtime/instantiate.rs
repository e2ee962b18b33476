//! Makes an instance: lays out its context, creates what the module defines, and runs its initializers.

use std::sync::Arc;

use aloop_ir::Symbol;

use super::code::{Code, Direction};
use super::{BoundHostFunction, Definition, GlobalState, InstanceState, LoadedModule, Object, State, at, sys};
use crate::abi::{function_record, request_record, reservation};
use crate::error::Result;
use crate::info::{ConstExpr, Import, Item};
use crate::types::TypeId;

impl State {
    /// Returns the instance's index. If an initializer traps, the instance stays: others may hold its functions.
    pub(crate) fn instantiate<'d>(
        &mut self,
        module: &Arc<LoadedModule>,
        lookup: impl Fn(&Import) -> Option<&'d Definition>,
    ) -> Result<usize> {
        let info = &module.info;
        let type_ids = self.types.register(&info.types, &info.type_groups);
        let check = |import| self.check_import(info, &type_ids, import, lookup(import));
        let definitions = info.imports.iter().map(check).collect::<Result<Vec<_>>>()?;

        let room = if info.has_memory_at_context() { reservation(info.memories[0]) } else { 0 };
        let mut instance = InstanceState {
            module: module.clone(),
            context: self.space.allocate(module.layout.bytes, room)?,
            type_ids,
            tables: Vec::new(),
            memories: Vec::new(),
            globals: Vec::new(),
            tags: Vec::new(),
            elements: Vec::new(),
            dropped_data: vec![false; info.data.len()],
        };
        self.code.add(Code::Module(module.clone()));
        for (import, definition) in info.imports.iter().zip(definitions) {
            self.bind_import(&mut instance, import.item, definition)?;
        }
        self.define_objects(&mut instance)?;
        self.write_fixed_fields(&instance);
        let references = |items: &[ConstExpr]| items.iter().map(|it| self.evaluate(&instance, it) as u64).collect();
        instance.elements = info.elements.iter().map(|segment| references(&segment.items)).collect();

        let index = self.instances.len();
        self.instances.push(instance);
        self.run_initializers(index, module)?;
        Ok(index)
    }

    fn bind_import(&mut self, instance: &mut InstanceState, item: Item, definition: Definition) -> Result<()> {
        let LoadedModule { info, layout, .. } = &*instance.module;
        match (item, definition) {
            (Item::Function(index), Definition::Host(function)) => {
                let ty = instance.type_ids[info.functions[index as usize] as usize];
                let code = self.code.trampoline(Direction::WasmToHost, ty, &self.types)?;
                let context = instance.field(layout.host_context(index));
                self.write_request_record(context, self.host_functions.len());
                self.write_function_record(instance.field(layout.function(index)), code, context, ty);
                self.host_functions.push(BoundHostFunction { function, instance: self.instances.len() });
            }
            (Item::Function(index), Definition::Object { object: Object::Function(record), .. }) => {
                let [code, context] =
                    [function_record::CODE, function_record::CONTEXT].map(|field| self.space.word(at(record, field)));
                let ty = self.function_type(record);
                self.write_function_record(instance.field(layout.function(index)), code, context, ty);
            }
            (Item::Table(index), Definition::Object { object: Object::Table(table), .. }) => {
                self.space.set_word(instance.field(layout.tables[index as usize].offset()), self.tables[table].record);
                instance.tables.push(table);
            }
            (Item::Memory(index), Definition::Object { object: Object::Memory(memory), .. }) => {
                let field = instance.field(layout.memories[index as usize].size.offset());
                self.space.set_word(field, self.memories[memory].size_field);
                instance.memories.push(memory);
            }
            (Item::Global(index), Definition::Object { object: Object::Global(global), .. }) => {
                let field = instance.field(layout.globals[index as usize].offset());
                self.space.set_word(field, self.globals[global].address);
                instance.globals.push(global);
            }
            (Item::Tag(_), Definition::Object { object: Object::Tag(tag), .. }) => instance.tags.push(tag),
            _ => unreachable!("the import's type was checked"),
        }
        Ok(())
    }

    /// Creates the globals, tables, memories and tags that follow the imported ones.
    fn define_objects(&mut self, instance: &mut InstanceState) -> Result<()> {
        let module = instance.module.clone();
        let LoadedModule { info, layout, .. } = &*module;
        for (index, value) in (instance.globals.len()..).zip(&info.global_values) {
            let (ty, global) = (info.globals[index].canonical(&instance.type_ids), self.globals.len());
            self.globals.push(GlobalState { ty, address: instance.field(layout.globals[index].offset()) });
            self.set_global(global, self.evaluate(instance, value));
            instance.globals.push(global);
        }
        for (index, value) in (instance.tables.len()..).zip(&info.table_values) {
            let ty = info.tables[index].canonical(&instance.type_ids);
            let record = instance.field(layout.tables[index].offset());
            instance.tables.push(self.add_table(ty, record, self.evaluate(instance, value) as u64)?);
        }
        for (index, &bounds) in info.memories.iter().enumerate().skip(instance.memories.len()) {
            let base = if index == 0 { instance.context } else { self.space.allocate(0, reservation(bounds))? };
            let size_field = instance.field(layout.memories[index].size.offset());
            instance.memories.push(self.add_memory(bounds, base, size_field)?);
        }
        for &ty in &info.tags[instance.tags.len()..] {
            instance.tags.push(self.tags.len());
            self.tags.push(instance.type_ids[ty as usize]);
        }
        Ok(())
    }

    fn write_fixed_fields(&mut self, instance: &InstanceState) {
        let LoadedModule { info, layout, image } = &*instance.module;
        self.write_request_record(instance.field(layout.request), self.instances.len());
        self.space.set_word(instance.field(layout.memmove), sys::memmove_address());
        self.space.set_word(instance.field(layout.memset), sys::memset_address());
        for (fields, &memory) in layout.memories.iter().zip(&instance.memories) {
            self.space.set_word(instance.field(fields.base), self.memories[memory].base);
        }
        for (index, &tag) in (0..).zip(&instance.tags) {
            self.space.write(instance.field(layout.tag(index)), size_of::<u32>(), tag as u128);
        }
        for (index, &id) in (0..).zip(&instance.type_ids) {
            self.space.write(instance.field(layout.type_id(index)), size_of::<TypeId>(), id.into());
        }
        for (symbol, index) in (0..).map(Symbol).zip(info.imported.functions..info.functions.len() as u32) {
            let ty = instance.type_ids[info.functions[index as usize] as usize];
            let record = instance.field(layout.function(index));
            self.write_function_record(record, image.address_of(symbol), instance.context, ty);
        }
        for (table, &offset) in info.dispatch_tables.iter().zip(&layout.dispatch_tables) {
            let bytes = self.space.bytes_mut(instance.field(offset), table.targets.len() * size_of::<usize>());
            for (word, &target) in bytes.as_chunks_mut().0.iter_mut().zip(&table.targets) {
                *word = image.address_of(Symbol(target)).to_le_bytes();
            }
        }
    }

    fn write_request_record(&mut self, record: usize, subject: usize) {
        self.space.set_word(at(record, request_record::GATE), self.gate.address());
        self.space.set_word(at(record, request_record::SUBJECT), subject);
        self.space.set_word(at(record, request_record::ENTRY), sys::request_entry());
    }

    fn write_function_record(&mut self, record: usize, code: usize, context: usize, ty: TypeId) {
        self.space.set_word(at(record, function_record::CODE), code);
        self.space.set_word(at(record, function_record::CONTEXT), context);
        self.space.write(at(record, function_record::TYPE), size_of::<TypeId>(), ty.into());
    }

    fn evaluate(&self, instance: &InstanceState, expression: &ConstExpr) -> u128 {
        let lookup = |item| match instance.object(item) {
            Object::Function(record) => Some(record as u128),
            Object::Global(global) => Some(self.global(global)),
            _ => None,
        };
        expression.evaluate(lookup).expect("the expression was validated")
    }

    /// Copies and drops the active segments, then calls the start function.
    fn run_initializers(&mut self, instance: usize, module: &LoadedModule) -> Result<()> {
        for (index, segment) in module.info.elements.iter().enumerate() {
            let Some(placement) = &segment.active else { continue };
            let to = self.evaluate(&self.instances[instance], &placement.offset) as u64;
            self.init_table(instance, [placement.target.into(), index as u64, to, 0, segment.items.len() as u64])?;
            self.instances[instance].elements[index] = Vec::new();
        }
        for (index, segment) in module.info.data.iter().enumerate() {
            let Some(placement) = &segment.active else { continue };
            let to = self.evaluate(&self.instances[instance], &placement.offset) as u64;
            self.init_memory(instance, [placement.target.into(), index as u64, to, 0, segment.bytes.len() as u64])?;
            self.instances[instance].dropped_data[index] = true;
        }
        match module.info.start {
            Some(start) => self.call(self.instances[instance].field(module.layout.function(start)), &mut []),
            None => Ok(()),
        }
    }
}
