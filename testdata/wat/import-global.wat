;; Imports a global.
(module
  (import "env" "base" (global i32))
  (memory (export "memory") 1)
  (func (export "handle") (param $size i32) (result i32)
    (i32.const 0)))
