;; Reports that no handler is registered.
(module
  (import "rita_v1" "ready" (func $ready (param i32)))
  (memory (export "memory") 1)
  (func (export "_initialize") (call $ready (i32.const 0)))
  (func (export "handle") (param $size i32) (result i32)
    (i32.const 0)))
