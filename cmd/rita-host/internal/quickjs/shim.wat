;; wat2wasm --enable-extended-const
;; The shim is a library that connects QuickJS to the ABI. It gives JavaScript the global
;; __rita, whose other side is src/engine.ts and src/prelude.ts of the TypeScript SDK. Projects
;; keep their own copy of those, so what __rita has must stay as it is.
;;
;; A JavaScript value is an i64 with its tag in the high half. Tag 0 is an integer, 1 a boolean,
;; 3 undefined and 6 the mark of a pending exception.
(module
  (type $frameImport (func (param i32 i32) (result i32)))

  (import "env" "memory" (memory 0))
  (import "env" "__indirect_function_table" (table 0 funcref))
  (import "env" "__memory_base" (global $data i32))
  (import "env" "__table_base" (global $table i32))

  (import "env" "JS_Call" (func $JS_Call (param i32 i64 i64 i32 i32) (result i64)))
  (import "env" "JS_DupValue" (func $JS_DupValue (param i32 i64) (result i64)))
  (import "env" "JS_ExecutePendingJob" (func $JS_ExecutePendingJob (param i32 i32) (result i32)))
  (import "env" "JS_FreeValue" (func $JS_FreeValue (param i32 i64)))
  (import "env" "JS_GetException" (func $JS_GetException (param i32) (result i64)))
  (import "env" "JS_GetGlobalObject" (func $JS_GetGlobalObject (param i32) (result i64)))
  (import "env" "JS_GetRuntime" (func $JS_GetRuntime (param i32) (result i32)))
  (import "env" "JS_GetUint8Array" (func $JS_GetUint8Array (param i32 i32 i64) (result i32)))
  (import "env" "JS_NewCFunction2" (func $JS_NewCFunction2 (param i32 i32 i32 i32 i32 i32) (result i64)))
  (import "env" "JS_NewNumber" (func $JS_NewNumber (param i32 f64) (result i64)))
  (import "env" "JS_NewObject" (func $JS_NewObject (param i32) (result i64)))
  (import "env" "JS_NewStringLen" (func $JS_NewStringLen (param i32 i32 i32) (result i64)))
  (import "env" "JS_PromiseResult" (func $JS_PromiseResult (param i32 i64) (result i64)))
  (import "env" "JS_PromiseState" (func $JS_PromiseState (param i32 i64) (result i32)))
  (import "env" "JS_SetHostPromiseRejectionTracker" (func $JS_SetHostPromiseRejectionTracker (param i32 i32 i32)))
  (import "env" "JS_SetMaxStackSize" (func $JS_SetMaxStackSize (param i32 i32)))
  (import "env" "JS_SetPropertyStr" (func $JS_SetPropertyStr (param i32 i64 i32 i64) (result i32)))
  (import "env" "JS_ThrowRangeError" (func $JS_ThrowRangeError (param i32 i32 i32) (result i64)))
  (import "env" "JS_ToFloat64" (func $JS_ToFloat64 (param i32 i32 i64) (result i32)))

  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll_oneoff (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "random_get" (func $random_get (param i32 i32) (result i32)))

  (import "rita_v1" "ready" (func $rita.ready (param i32)))
  (import "rita_v1" "ready_batch" (func $rita.ready_batch))
  (import "rita_v1" "read" (func $rita.read (type $frameImport)))
  (import "rita_v1" "log" (func $rita.log (type $frameImport)))
  (import "rita_v1" "explain" (func $rita.explain (type $frameImport)))
  (import "rita_v1" "fail" (func $rita.fail (type $frameImport)))
  (import "rita_v1" "config" (func $rita.config (type $frameImport)))
  (import "rita_v1" "secret" (func $rita.secret (type $frameImport)))
  (import "rita_v1" "http" (func $rita.http (type $frameImport)))
  (import "rita_v1" "state_get" (func $rita.state_get (type $frameImport)))
  (import "rita_v1" "state_put" (func $rita.state_put (type $frameImport)))
  (import "rita_v1" "state_delete" (func $rita.state_delete (type $frameImport)))
  (import "rita_v1" "emit" (func $rita.emit (type $frameImport)))
  (import "rita_v1" "timer_set" (func $rita.timer_set (type $frameImport)))
  (import "rita_v1" "timer_cancel" (func $rita.timer_cancel (type $frameImport)))
  (import "rita_v1" "history" (func $rita.history (type $frameImport)))
  (import "rita_v1" "publish" (func $rita.publish (type $frameImport)))
  (import "rita_v1" "call" (func $rita.call (type $frameImport)))

  ;; The table has the functions of __rita, the tracker at 12, and from 13 the imports by their numbers.
  (elem (global.get $table) func
    $call $text $findField $fieldText $runJobs $sleep $ready $readyBatch $random $setHook
    $scanJSON $isDone $trackRejection
    $rita.read $rita.log $rita.explain $rita.fail $rita.config $rita.secret $rita.http
    $rita.state_get $rita.state_put $rita.state_delete $rita.emit $rita.timer_set $rita.timer_cancel
    $rita.history $rita.publish $rita.call)

  ;; The data, by offset:
  ;;     0  for each function of __rita, 15 bytes of name and its number of parameters
  ;;   192  the name of the global
  ;;   200  the message of a RangeError
  ;;   216  the context
  ;;   220  the size of the array that $bytes returned
  ;;   224  the state of $random, 0 until an instance seeds it
  ;;   232  a result of the engine
  ;;   240  three arguments of a hook
  ;;   264  eight hooks: handle, handle_batch, initialize, rejection and crash, and three for the build
  ;;   328  the subscription of poll_oneoff, and at 376 its event
  (data (global.get $data)
    "call\00\00\00\00\00\00\00\00\00\00\00\02"
    "text\00\00\00\00\00\00\00\00\00\00\00\03"
    "findField\00\00\00\00\00\00\02"
    "fieldText\00\00\00\00\00\00\02"
    "runJobs\00\00\00\00\00\00\00\00\00"
    "sleep\00\00\00\00\00\00\00\00\00\00\01"
    "ready\00\00\00\00\00\00\00\00\00\00\01"
    "readyBatch\00\00\00\00\00\00"
    "random\00\00\00\00\00\00\00\00\00\00"
    "setHook\00\00\00\00\00\00\00\00\02"
    "scanJSON\00\00\00\00\00\00\00\03"
    "isDone\00\00\00\00\00\00\00\00\00\01"
    "__rita\00\00"
    "out of range\00")
  (data (offset (i32.add (global.get $data) (i32.const 407))) "\00")

  (func $false (result i64) (i64.const 0x100000000))
  (func $true (result i64) (i64.const 0x100000001))
  (func $undefined (result i64) (i64.const 0x300000000))
  (func $exception (result i64) (i64.const 0x600000000))

  (func $at (param $offset i32) (result i32)
    (i32.add (global.get $data) (local.get $offset)))

  (func $context (result i32)
    (i32.load offset=216 (global.get $data)))

  ;; limitStack sets where recursion throws a RangeError. Each call also takes of the host's call stack,
  ;; whose limit is a fault, so this is well below the 1 MiB that the stack has in memory.
  (func $limitStack (param $extra i32)
    (call $JS_SetMaxStackSize (call $JS_GetRuntime (call $context)) (i32.add (i32.const 0x78000) (local.get $extra))))

  ;; boot defines __rita. The build calls it once.
  (func (export "boot") (param $ctx i32)
    (local $object i64) (local $global i64) (local $i i32) (local $name i32)
    (i32.store offset=216 (global.get $data) (local.get $ctx))
    (call $limitStack (i32.const 0))
    (call $JS_SetHostPromiseRejectionTracker (call $JS_GetRuntime (local.get $ctx))
      (i32.add (global.get $table) (i32.const 12)) (i32.const 0))
    (local.set $object (call $JS_NewObject (local.get $ctx)))
    (loop $next
      (local.set $name (call $at (i32.mul (local.get $i) (i32.const 16))))
      (drop (call $JS_SetPropertyStr (local.get $ctx) (local.get $object) (local.get $name)
        (call $JS_NewCFunction2 (local.get $ctx) (i32.add (global.get $table) (local.get $i))
          (local.get $name) (i32.load8_u offset=15 (local.get $name)) (i32.const 0) (i32.const 0))))
      (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 12))))
    (local.set $global (call $JS_GetGlobalObject (local.get $ctx)))
    (drop (call $JS_SetPropertyStr (local.get $ctx) (local.get $global) (call $at (i32.const 192)) (local.get $object)))
    (call $JS_FreeValue (local.get $ctx) (local.get $global)))

  ;; Calls from the host and the engine into JavaScript.

  ;; call_hook passes three arguments, of which the caller has stored any but the first.
  (func $callHook (export "call_hook") (param $hook i32) (param $argument i64) (result i64)
    (i64.store offset=240 (global.get $data) (local.get $argument))
    (call $JS_Call (call $context)
      (i64.load offset=264 (call $at (i32.mul (local.get $hook) (i32.const 8))))
      (call $undefined) (i32.const 3) (call $at (i32.const 240))))

  ;; run calls a hook that returns a number or nothing. An exception is explained, and then traps.
  (func $run (param $hook i32) (param $argument i64) (result i32)
    (local $result i64)
    (local.set $result (call $callHook (local.get $hook) (local.get $argument)))
    (if (i64.eq (local.get $result) (call $exception))
      (then
        (drop (call $callHook (i32.const 4) (call $JS_GetException (call $context))))
        (unreachable)))
    (call $integer (local.get $result)))

  (func (export "handle") (param $length i32) (result i32)
    (call $run (i32.const 0) (i64.extend_i32_u (local.get $length))))

  (func (export "handle_batch") (param $length i32) (result i32)
    (call $run (i32.const 1) (i64.extend_i32_u (local.get $length))))

  (func (export "start_instance")
    (drop (call $run (i32.const 2) (call $undefined))))

  (func $trackRejection (param $ctx i32) (param $promise i64) (param $reason i64) (param $handled i32) (param i32)
    (i64.store offset=248 (global.get $data) (local.get $reason))
    (i64.store offset=256 (global.get $data) (i64.or (i64.const 0x100000000) (i64.extend_i32_u (local.get $handled))))
    (call $limitStack (i32.const 0x8000)) ;; The reason may be that the stack is full.
    (drop (call $run (i32.const 3) (local.get $promise)))
    (call $limitStack (i32.const 0))
    (i64.store offset=248 (global.get $data) (call $undefined)))

  ;; grow replaces memory.grow. The engine would turn a refusal into an error that code can catch,
  ;; or drop a promise's job. A trap makes it the host's memory fault.
  (func (export "grow") (param $pages i32) (result i32)
    (if (i32.eq (local.tee $pages (memory.grow (local.get $pages))) (i32.const -1))
      (then (unreachable)))
    (local.get $pages))

  ;; Local time is UTC.
  (func (export "host_get_timezone_offset") (param i32 i32) (result i32)
    (i32.const 0))

  ;; Arguments.

  ;; number gives NaN for a value that is an object or a string, so it runs no JavaScript.
  (func $number (param $value i64) (result f64)
    (if (i32.lt_u (i32.add (i32.wrap_i64 (i64.shr_u (local.get $value) (i64.const 32))) (i32.const 9)) (i32.const 9))
      (then (return (f64.const nan))))
    (drop (call $JS_ToFloat64 (call $context) (call $at (i32.const 232)) (local.get $value)))
    (f64.load offset=232 (global.get $data)))

  ;; integer gives -1 for a value that is not a number.
  (func $integer (param $value i64) (result i32)
    (local $number f64)
    (if (i64.le_u (local.get $value) (i64.const 0xffffffff))
      (then (return (i32.wrap_i64 (local.get $value)))))
    (local.set $number (call $number (local.get $value)))
    (select (i32.trunc_sat_f64_s (local.get $number)) (i32.const -1) (f64.eq (local.get $number) (local.get $number))))

  ;; bytes returns the address of a Uint8Array's content, or 0 with an exception pending.
  (func $bytes (param $value i64) (result i32)
    (call $JS_GetUint8Array (call $context) (call $at (i32.const 220)) (local.get $value)))

  (func $size (result i32)
    (i32.load offset=220 (global.get $data)))

  (func $outOfRange (result i64)
    (call $JS_ThrowRangeError (call $context) (call $at (i32.const 200)) (i32.const 0)))

  ;; find returns the offset of a field's value in the frame that $bytes returned, or -1.
  (func $find (param $frame i32) (param $tag i32) (result i32)
    (local $at i32) (local $left i32) (local $length i32)
    (local.set $at (local.get $frame))
    (local.set $left (call $size))
    (block $missing
      (loop $next
        (br_if $missing (i32.lt_u (local.get $left) (i32.const 5)))
        (local.set $left (i32.sub (local.get $left) (i32.const 5)))
        (br_if $missing (i32.gt_u (local.tee $length (i32.load offset=1 (local.get $at))) (local.get $left)))
        (if (i32.eq (i32.load8_u (local.get $at)) (local.get $tag))
          (then (return (i32.sub (i32.add (local.get $at) (i32.const 5)) (local.get $frame)))))
        (local.set $at (i32.add (local.get $at) (i32.add (local.get $length) (i32.const 5))))
        (local.set $left (i32.sub (local.get $left) (local.get $length)))
        (br $next)))
    (i32.const -1))

  ;; The functions of __rita. The engine pads their arguments with undefined.

  (func $call (param $ctx i32) (param i64 i32) (param $argv i32) (result i64)
    (local $import i32) (local $bytes i32)
    (if (i32.ge_u (local.tee $import (call $integer (i64.load (local.get $argv)))) (i32.const 16))
      (then (return (call $outOfRange))))
    (if (i32.eqz (local.tee $bytes (call $bytes (i64.load offset=8 (local.get $argv)))))
      (then (return (call $exception))))
    (i64.extend_i32_u (call_indirect (type $frameImport) (local.get $bytes) (call $size)
      (i32.add (global.get $table) (i32.add (local.get $import) (i32.const 13))))))

  (func $text (param $ctx i32) (param i64 i32) (param $argv i32) (result i64)
    (local $bytes i32) (local $start i32) (local $end i32)
    (local.set $start (call $integer (i64.load offset=8 (local.get $argv))))
    (local.set $end (call $integer (i64.load offset=16 (local.get $argv))))
    (if (i32.eqz (local.tee $bytes (call $bytes (i64.load (local.get $argv)))))
      (then (return (call $exception))))
    (if (i32.or (i32.gt_u (local.get $start) (local.get $end)) (i32.gt_u (local.get $end) (call $size)))
      (then (return (call $outOfRange))))
    (call $JS_NewStringLen (local.get $ctx)
      (i32.add (local.get $bytes) (local.get $start)) (i32.sub (local.get $end) (local.get $start))))

  (func $findField (param $ctx i32) (param i64 i32) (param $argv i32) (result i64)
    (local $frame i32)
    (if (i32.eqz (local.tee $frame (call $bytes (i64.load (local.get $argv)))))
      (then (return (call $exception))))
    (i64.extend_i32_u (call $find (local.get $frame) (call $integer (i64.load offset=8 (local.get $argv))))))

  (func $fieldText (param $ctx i32) (param i64 i32) (param $argv i32) (result i64)
    (local $frame i32) (local $offset i32)
    (if (i32.eqz (local.tee $frame (call $bytes (i64.load (local.get $argv)))))
      (then (return (call $exception))))
    (local.set $offset (call $find (local.get $frame) (call $integer (i64.load offset=8 (local.get $argv)))))
    (if (i32.lt_s (local.get $offset) (i32.const 0))
      (then (return (call $JS_NewStringLen (local.get $ctx) (local.get $frame) (i32.const 0)))))
    (local.set $frame (i32.add (local.get $frame) (local.get $offset)))
    (call $JS_NewStringLen (local.get $ctx) (local.get $frame) (i32.load (i32.sub (local.get $frame) (i32.const 4)))))

  (func $scanJSON (param $ctx i32) (param i64 i32) (param $argv i32) (result i64)
    (local $at i32) (local $start i32) (local $end i32) (local $byte i32) (local $folded i32)
    (local $digits i32) (local $depth i32) (local $inexact i32)
    (local.set $start (call $integer (i64.load offset=8 (local.get $argv))))
    (local.set $end (call $integer (i64.load offset=16 (local.get $argv))))
    (if (i32.eqz (local.tee $at (call $bytes (i64.load (local.get $argv)))))
      (then (return (call $exception))))
    (if (i32.or (i32.gt_u (local.get $start) (local.get $end)) (i32.gt_u (local.get $end) (call $size)))
      (then (return (call $outOfRange))))
    (local.set $end (i32.add (local.get $at) (local.get $end)))
    (local.set $at (i32.add (local.get $at) (local.get $start)))
    ;; The loops may look two bytes past the end. Those decide nothing, as such JSON is malformed.
    (block $done
      (loop $outside
        (br_if $done (i32.ge_u (local.get $at) (local.get $end)))
        (local.set $byte (i32.load8_u (local.get $at)))
        (local.set $at (i32.add (local.get $at) (i32.const 1)))
        (if (i32.lt_u (i32.sub (local.get $byte) (i32.const 0x30)) (i32.const 10))
          (then
            (if (i32.eq (local.tee $digits (i32.add (local.get $digits) (i32.const 1))) (i32.const 16))
              (then (local.set $inexact (i32.const 1))))
            (br $outside)))
        ;; With this bit, E is e and a square bracket is a brace.
        (local.set $folded (i32.or (local.get $byte) (i32.const 0x20)))
        (if (i32.and (i32.ne (local.get $digits) (i32.const 0)) (i32.eq (local.get $folded) (i32.const 0x65)))
          (then (if (i32.ne (i32.load8_u (local.get $at)) (i32.const 0x2d)) ;; no minus sign
            (then (local.set $inexact (i32.const 1))))))
        (local.set $depth (i32.add (local.get $depth)
          (i32.sub (i32.eq (local.get $folded) (i32.const 0x7b)) (i32.eq (local.get $folded) (i32.const 0x7d)))))
        (if (i32.gt_s (local.get $depth) (i32.const 1000)) (then (return (i64.const 2))))
        ;; The digits after a point start above 16, so that they never reach it.
        (local.set $digits (select (i32.const 17) (i32.const 0) (i32.eq (local.get $byte) (i32.const 0x2e))))
        (br_if $outside (i32.ne (local.get $byte) (i32.const 0x22)))
        (loop $inString
          (br_if $done (i32.ge_u (local.get $at) (local.get $end)))
          (local.set $byte (i32.load8_u (local.get $at)))
          (local.set $at (i32.add (local.get $at) (i32.const 1)))
          (br_if $outside (i32.eq (local.get $byte) (i32.const 0x22)))
          (br_if $inString (i32.ne (local.get $byte) (i32.const 0x5c)))
          (if (i32.eq (i32.or (i32.load16_u (local.get $at)) (i32.const 0x2000)) (i32.const 0x6475)) ;; ud or uD
            (then (local.set $inexact (i32.const 1))))
          (local.set $at (i32.add (local.get $at) (i32.const 1)))
          (br $inString))))
    (i64.extend_i32_u (local.get $inexact)))

  (func $isDone (param $ctx i32) (param i64 i32) (param $argv i32) (result i64)
    (local $result i64)
    (if (i32.ne (call $JS_PromiseState (local.get $ctx) (i64.load (local.get $argv))) (i32.const 1)) ;; fulfilled
      (then (return (call $false))))
    (local.set $result (call $JS_PromiseResult (local.get $ctx) (i64.load (local.get $argv))))
    (call $JS_FreeValue (local.get $ctx) (local.get $result))
    (select (call $true) (call $false) (i64.eq (local.get $result) (call $undefined))))

  (func $runJobs (param $ctx i32) (param i64 i32 i32) (result i64)
    (local $ran i32)
    (loop $next
      (local.set $ran (call $JS_ExecutePendingJob (call $JS_GetRuntime (local.get $ctx)) (call $at (i32.const 232))))
      (br_if $next (i32.gt_s (local.get $ran) (i32.const 0))))
    (select (call $exception) (call $undefined) (local.get $ran)))

  (func $sleep (param $ctx i32) (param i64 i32) (param $argv i32) (result i64)
    (i32.store offset=344 (global.get $data) (i32.const 1)) ;; the monotonic clock
    (i64.store offset=352 (global.get $data) (i64.trunc_sat_f64_s
      (f64.max (f64.const 0) (f64.mul (call $number (i64.load (local.get $argv))) (f64.const 1e6)))))
    (drop (call $poll_oneoff (call $at (i32.const 328)) (call $at (i32.const 376)) (i32.const 1) (call $at (i32.const 232))))
    (call $undefined))

  (func $ready (param $ctx i32) (param i64 i32) (param $argv i32) (result i64)
    (call $rita.ready (call $integer (i64.load (local.get $argv))))
    (call $undefined))

  (func $readyBatch (param i32 i64 i32 i32) (result i64)
    (call $rita.ready_batch)
    (call $undefined))

  ;; random replaces Math.random, whose seed would be part of the module. It is SplitMix64.
  (func $random (param $ctx i32) (param i64 i32 i32) (result i64)
    (local $z i64)
    (if (i64.eqz (i64.load offset=224 (global.get $data)))
      (then (if (call $random_get (call $at (i32.const 224)) (i32.const 8)) (then (unreachable)))))
    (i64.store offset=224 (global.get $data)
      (local.tee $z (i64.add (i64.load offset=224 (global.get $data)) (i64.const 0x9e3779b97f4a7c15))))
    (local.set $z (i64.mul (call $mix (local.get $z) (i64.const 30)) (i64.const 0xbf58476d1ce4e5b9)))
    (local.set $z (i64.mul (call $mix (local.get $z) (i64.const 27)) (i64.const 0x94d049bb133111eb)))
    (call $JS_NewNumber (local.get $ctx)
      (f64.mul (f64.convert_i64_u (i64.shr_u (call $mix (local.get $z) (i64.const 31)) (i64.const 11))) (f64.const 0x1p-53))))

  (func $mix (param $z i64) (param $shift i64) (result i64)
    (i64.xor (local.get $z) (i64.shr_u (local.get $z) (local.get $shift))))

  (func $setHook (param $ctx i32) (param i64 i32) (param $argv i32) (result i64)
    (local $hook i32)
    (if (i32.ge_u (local.tee $hook (call $integer (i64.load (local.get $argv)))) (i32.const 8))
      (then (return (call $outOfRange))))
    (i64.store offset=264 (call $at (i32.mul (local.get $hook) (i32.const 8)))
      (call $JS_DupValue (local.get $ctx) (i64.load offset=8 (local.get $argv))))
    (call $undefined)))
