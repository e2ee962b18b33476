//! The target-independent optimizer of the aloop compiler.
