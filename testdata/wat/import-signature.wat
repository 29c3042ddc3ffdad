;; Imports read with the wrong type.
(module
  (import "rita_v1" "read" (func (param i32)))
  (memory (export "memory") 1)
  (func (export "handle") (param $size i32) (result i32)
    (i32.const 0)))
