;; Grows and fills its memory until it is refused, and then traps.
(module
  (memory (export "memory") 1)
  (func (export "handle") (param $size i32) (result i32)
    (local $page i32)
    (loop $forever
      (local.set $page (memory.grow (i32.const 1)))
      (if (i32.eq (local.get $page) (i32.const -1)) (then (unreachable)))
      (memory.fill (i32.shl (local.get $page) (i32.const 16)) (i32.const 1) (i32.const 65536))
      (br $forever))
    (i32.const 0)))
