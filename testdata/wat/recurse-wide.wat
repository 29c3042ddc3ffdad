;; Makes 2^60 calls with no loop and a shallow stack.
(module
  (memory (export "memory") 1)
  (func $fork (param $depth i32)
    (if (local.get $depth)
      (then
        (call $fork (i32.sub (local.get $depth) (i32.const 1)))
        (call $fork (i32.sub (local.get $depth) (i32.const 1))))))
  (func (export "handle") (param $size i32) (result i32)
    (call $fork (i32.const 60))
    (i32.const 0)))
