//! The predeclared names, and package unsafe.

use aloop_go_syntax::Name;

use super::Scope;
use crate::constant::Value;
use crate::facts::Builtin;
use crate::object::{Object, ObjectKind, PackageId};
use crate::types::{Basic, Interface, Member, Signature, Store, Type, TypeKind};

pub(crate) struct Universe {
    pub(super) scope: Scope,
    pub unsafe_scope: Scope,
    pub(super) any: Object,
    pub(super) comparable: Object,
}

impl Universe {
    pub fn new(store: &Store) -> Self {
        let (mut scope, mut unsafe_scope) = (Scope::default(), Scope::default());
        let declare = |scope: &mut Scope, name: &str, kind, ty| {
            let object = store.new_object(Name::new(name), kind, (PackageId::NONE, 0, None), ty);
            scope.insert(Name::new(name), object);
            object
        };
        for basic in Basic::ALL.iter().filter(|basic| (Basic::Bool..=Basic::String).contains(basic)) {
            declare(&mut scope, basic.name(), ObjectKind::Alias, basic.ty());
        }
        declare(&mut scope, "byte", ObjectKind::Alias, Type::UINT8);
        declare(&mut scope, "rune", ObjectKind::Alias, Type::INT32);
        declare(&mut scope, "nil", ObjectKind::Nil, Type::UNTYPED_NIL);
        declare(&mut scope, "iota", ObjectKind::Iota, Type::UNTYPED_INT);
        declare(&mut unsafe_scope, "Pointer", ObjectKind::Alias, Type::UNSAFE_POINTER);
        for (name, value) in [("false", false), ("true", true)] {
            let object = declare(&mut scope, name, ObjectKind::Constant, Type::INVALID);
            store.set_constant(object, Type::UNTYPED_BOOL, Value::Bool(value));
        }
        for (scope, builtins) in [(&mut scope, Builtin::UNIVERSE), (&mut unsafe_scope, Builtin::UNSAFE)] {
            for &builtin in builtins {
                declare(scope, builtin.name(), ObjectKind::Builtin(builtin), Type::UNIT);
            }
        }
        let any = declare(&mut scope, "any", ObjectKind::Alias, Type::ANY);
        let mut define = |name, interface: Interface| {
            let object = declare(&mut scope, name, ObjectKind::Defined { inherited: 0 }, Type::INVALID);
            let ty = store.intern(TypeKind::Named { object, args: Type::UNIT });
            store.set_type(object, ty);
            store.set_underlying(ty, store.intern(TypeKind::Interface(interface.into())));
            object
        };
        let comparable = define("comparable", Interface { comparable: true, ..Interface::default() });
        let message = Signature { params: Type::UNIT, results: store.tuple(&[Type::STRING]), variadic: false };
        let methods = vec![(Member::new(Name::new("Error"), PackageId::NONE), store.intern(TypeKind::Func(message)))];
        define("error", Interface { methods, ..Interface::default() });
        Self { scope, unsafe_scope, any, comparable }
    }
}
