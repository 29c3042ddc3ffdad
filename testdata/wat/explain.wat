;; Naks with a reason and a delay.
(module
  (import "rita_v1" "explain" (func $explain (param i32 i32) (result i32)))
  (memory (export "memory") 1)
  ;; The reason "busy" and a delay of 1500 ms.
  (data (i32.const 0) "\01\04\00\00\00busy" "\02\08\00\00\00\dc\05\00\00\00\00\00\00")
  (func (export "handle") (param $size i32) (result i32)
    (drop (call $explain (i32.const 0) (i32.const 22)))
    (i32.const 1)))
