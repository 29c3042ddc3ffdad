;; Calls db.email with the data customer.7, and returns Nak unless it gets a reply.
(module
  (import "rita_v1" "call" (func $call (param i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\01\08\00\00\00db.email" "\03\0a\00\00\00customer.7")
  (func (export "handle") (param i32) (result i32)
    (i32.le_s (call $call (i32.const 0) (i32.const 28)) (i32.const 0))))
