//! The rewrite-rule language of the aloop compiler.
