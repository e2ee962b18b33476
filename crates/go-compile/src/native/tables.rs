//! Describes the frame at each call of native code, so that the runtime can walk stacks.

use aloop_codegen::{Architecture, CompiledFunction, SiteKind};
use aloop_ir::{Position, Symbol, TrapCode};
use aloop_link::{Contents, Program};

use crate::shape::WORD;
use crate::tables::{Described, Site, Tables};
use crate::world::World;

/// Drops what is unused, and describes the rest.
pub fn write(world: &World<'_>, program: &mut Program, handlers: [Symbol; 2], long_masks: Vec<(Symbol, Vec<u8>)>) {
    world.roots.iter().for_each(|root| program.items[root.1].is_exported = true);
    program.drop_unused();
    world.roots.iter().for_each(|root| program.items[root.1].is_exported = false);
    let name = |symbol: Symbol| program.items[symbol].name.as_str();
    let mut tables = Tables::new(world, &program.places, &name);
    for (symbol, item) in program.items.iter().take(world.traits.len()) {
        if let Contents::Code(code, _) = &item.contents {
            let sites = sites(&mut tables, code, program.cpu.architecture(), handlers);
            let is_stub =
                code.sites.is_empty() && world.traits[symbol].position.offset == 0 || handlers.contains(&symbol);
            let landing = code.handlers.first().map_or(0, |it| it.landing);
            tables.add(Described { symbol, length: code.text_bytes, sites, inlined: &code.inlined, landing, is_stub });
        }
    }
    for (symbol, data) in tables.finish(long_masks, |it| !matches!(program.items[it].contents, Contents::Unused)) {
        program.items[symbol].contents = Contents::Data(data);
    }
}

fn sites(
    tables: &mut Tables<'_, '_>,
    code: &CompiledFunction,
    architecture: &Architecture,
    handlers: [Symbol; 2],
) -> Vec<Site> {
    let mut sites = Vec::new();
    for site in &code.sites {
        let map = code.stack_maps.binary_search_by_key(&site.offset, |map| map.return_address);
        let (offset, slots) = match site.kind {
            SiteKind::Call => (site.offset, map.map_or(&[][..], |index| &code.stack_maps[index].slots)),
            // Like a return address, it is past the instruction's start.
            SiteKind::Trap(TrapCode::NullReference) => (site.offset + 1, &[][..]),
            SiteKind::Trap(_) => continue,
        };
        let steps = &code.frame_steps[..code.frame_steps.partition_point(|step| step.offset <= site.offset)];
        let depth = steps.last().map_or(0, |step| step.depth);
        let return_at = code.return_depth.and_then(|below| depth.checked_sub(below));
        let frame = tables.frame(return_at, depth + architecture.pushed_bytes + code.popped_bytes, slots);
        sites.push(Site { offset, frame, position: site.position });
    }
    if let Some(call) = code.relocations.iter().find(|it| handlers.contains(&it.symbol)) {
        // The function has no frame yet, so any argument on the stack may be a pointer.
        let above = if architecture.pushed_bytes == 0 { 16 } else { architecture.pushed_bytes };
        let arguments: Vec<_> = (above..above + code.popped_bytes).step_by(WORD as usize).collect();
        let frame = tables.frame(Some(0), above + code.popped_bytes, &arguments);
        sites.push(Site { offset: call.offset + 4, frame, position: Position::default() });
    }
    sites
}
