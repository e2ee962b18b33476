;; Draws the Mandelbrot set on standard output.
;;
;;   aloop run examples/mandelbrot.wat
;;   aloop run --invoke steps examples/mandelbrot.wat -0.75 0.1
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $proc_exit (param i32)))

  ;; Bytes 0 to 11 are for fd_write, 16 to 31 hold the shades, and the picture starts at 32.
  (memory (export "memory") 1)
  (data (i32.const 16) "   ..,,:;-=+*x%#")

  (global $columns i32 (i32.const 78))
  (global $rows i32 (i32.const 25))
  (global $max_steps i32 (i32.const 10000))

  ;; How often z = z * z + c is repeated before z leaves the circle of radius 2.
  (func $steps (export "steps") (param $c_re f64) (param $c_im f64) (result i32)
    (local $re f64) (local $im f64) (local $re2 f64) (local $im2 f64) (local $count i32)
    (loop $again
      (local.set $im (f64.add (f64.mul (f64.add (local.get $re) (local.get $re)) (local.get $im)) (local.get $c_im)))
      (local.set $re (f64.add (f64.sub (local.get $re2) (local.get $im2)) (local.get $c_re)))
      (local.set $re2 (f64.mul (local.get $re) (local.get $re)))
      (local.set $im2 (f64.mul (local.get $im) (local.get $im)))
      (local.set $count (i32.add (local.get $count) (i32.const 1)))
      (br_if $again
        (i32.and
          (f64.le (f64.add (local.get $re2) (local.get $im2)) (f64.const 4))
          (i32.lt_u (local.get $count) (global.get $max_steps)))))
    (local.get $count))

  (func $shade (param $column i32) (param $row i32) (result i32)
    (local $count i32)
    (local.set $count
      (call $steps
        (f64.sub (f64.mul (f64.convert_i32_s (local.get $column)) (f64.const 0.038)) (f64.const 2.2))
        (f64.sub (f64.mul (f64.convert_i32_s (local.get $row)) (f64.const 0.09)) (f64.const 1.08))))
    (if (i32.eq (local.get $count) (global.get $max_steps))
      (then (return (i32.const 64)))) ;; '@'
    (i32.load8_u offset=16 (select (local.get $count) (i32.const 15) (i32.lt_u (local.get $count) (i32.const 15)))))

  ;; Writes the bytes from $start up to $end. One call may take only some of them.
  (func $print (param $start i32) (param $end i32)
    (loop $more
      (i32.store (i32.const 0) (local.get $start))
      (i32.store (i32.const 4) (i32.sub (local.get $end) (local.get $start)))
      (if (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))
        (then (call $proc_exit (i32.const 1))))
      (local.set $start (i32.add (local.get $start) (i32.load (i32.const 8))))
      (br_if $more (i32.lt_u (local.get $start) (local.get $end)))))

  (func $main (export "_start")
    (local $column i32) (local $row i32) (local $end i32)
    (local.set $end (i32.const 32))
    (loop $next_row
      (local.set $column (i32.const 0))
      (loop $next_column
        (i32.store8 (local.get $end) (call $shade (local.get $column) (local.get $row)))
        (local.set $end (i32.add (local.get $end) (i32.const 1)))
        (local.set $column (i32.add (local.get $column) (i32.const 1)))
        (br_if $next_column (i32.lt_u (local.get $column) (global.get $columns))))
      (i32.store8 (local.get $end) (i32.const 10))
      (local.set $end (i32.add (local.get $end) (i32.const 1)))
      (local.set $row (i32.add (local.get $row) (i32.const 1)))
      (br_if $next_row (i32.lt_u (local.get $row) (global.get $rows))))
    (call $print (i32.const 32) (local.get $end))))
