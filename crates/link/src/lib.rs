//! Executable memory and object files for the aloop compiler.
