;; With the mask in the result's register, `andps` read 16 bytes from a scalar's slot, which is not aligned for that.
(module
  (memory 1)
  (table (export "table") funcref (elem $first))
  (func $first (param f64 f64) (result f64) (local.get 0))
  (func (export "f") (param $other f32) (param $spilled f64) (result f64)
    (f64.abs (call_indirect (param f64 f64) (result f64) (f64.const 0) (f64.const 0) (i32.const 0)))
    (f64.abs (local.get $spilled))
    (call_indirect (param f64 f64) (result f64) (i32.const 0))
    (f32.store (i32.const 0) (local.get $other))))
