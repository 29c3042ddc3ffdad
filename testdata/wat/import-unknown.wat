;; Imports functions that the host does not have.
(module
  (import "env" "abort" (func))
  (import "rita_v1" "teleport" (func))
  (memory (export "memory") 1)
  (func (export "handle") (param $size i32) (result i32)
    (i32.const 0)))
