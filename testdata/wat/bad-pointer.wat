;; Passes a pointer beyond its memory.
(module
  (import "rita_v1" "log" (func $log (param i32 i32) (result i32)))
  (memory (export "memory") 1)
  (func (export "handle") (param $size i32) (result i32)
    (call $log (i32.const 65530) (i32.const 100))))
