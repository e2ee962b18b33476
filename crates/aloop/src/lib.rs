//! An optimizing compiler: fast code, compiled quickly.
