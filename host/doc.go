// Package host runs reactors on NATS JetStream.
//
// A [Store] is one event stream in the format of the Rita event store. A reactor
// is a durable consumer of that stream, which holds the progress, and a
// [Reactor] handle in this process, to which a [Handler] is bound. Every reactor
// gets its own copy of every matching event, at least once.
//
// A handler is any Go function. To run a Wasm module, bind the Handle method of
// a plugin from package host/plugin.
package host
