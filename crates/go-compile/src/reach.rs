//! What the optimized program still uses, and what first led to each item.

use std::collections::VecDeque;

use aloop_ir::analysis::Cfg;
use aloop_ir::{Callee, Definition, Module, Op, Symbol, Table};
use rustc_hash::FxHashMap;

pub struct Reach {
    /// The user on a shortest way from a root. A root is its own.
    pub users: Table<Symbol, Option<Symbol>>,
    /// Each item that holds the address of a function, and that function.
    pub code_addresses: Vec<(Symbol, Symbol)>,
}

impl Reach {
    /// `layouts` has the descriptors that the collector needs for variables.
    pub fn new(module: &Module, roots: &[Symbol], layouts: &[(Symbol, Symbol)]) -> Self {
        let layouts: FxHashMap<_, _> = layouts.iter().copied().collect();
        let (mut code_addresses, mut cfg) = (Vec::new(), Cfg::default());
        let users = first_users(module.items.len(), roots, |user| {
            let (mut called, mut addressed) = (Vec::new(), Vec::from_iter(layouts.get(&user).copied()));
            match &module.items[user].definition {
                Definition::Data(data) => addressed.extend(data.pointers.iter().map(|pointer| pointer.symbol)),
                Definition::Function(func) => {
                    cfg.compute(func);
                    for data in cfg.order().iter().map(|&block| &func[block]) {
                        let operands = data.insts.iter().flat_map(|&value| func.operands(value));
                        let operands =
                            operands.chain(data.edges.iter().flat_map(|edge| &edge.args)).map(|&it| func[it]);
                        addressed.extend(operands.filter(|it| it.op == Op::SymbolAddress).map(|it| it.symbol()));
                        for &call in data.insts.iter().filter(|&&value| func[value].op == Op::Call) {
                            if let Callee::Direct(callee) = func.call_site(call).callee {
                                called.push(callee);
                            }
                        }
                    }
                }
                _ => {}
            }
            let code = addressed.iter().filter(|&&it| module.items[it].function().is_some());
            code_addresses.extend(code.map(|&function| (user, function)));
            [called, addressed].concat()
        });
        Self { users, code_addresses }
    }

    pub fn has(&self, symbol: Symbol) -> bool {
        self.users.get(symbol).is_some_and(Option::is_some)
    }
}

pub fn first_users(
    count: usize,
    roots: &[Symbol],
    mut uses: impl FnMut(Symbol) -> Vec<Symbol>,
) -> Table<Symbol, Option<Symbol>> {
    let (mut users, mut work) = (Table::filled(count, None), VecDeque::from_iter(roots.iter().copied()));
    roots.iter().for_each(|&root| users[root] = Some(root));
    while let Some(user) = work.pop_front() {
        for used in uses(user) {
            if users[used].is_none() {
                users[used] = Some(user);
                work.push_back(used);
            }
        }
    }
    users
}
