package admin

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rita-host/rita-host/internal/budget"
)

const prefix = "rita_host_"

// family is a metric whose values are read at each scrape.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) family {
	return family{prometheus.NewDesc(prefix+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) family {
	return family{prometheus.NewDesc(prefix+name, help, labels, nil), prometheus.CounterValue}
}

var (
	buildInfo = gauge("build_info", "The version of rita-host. Always 1.", "version")
	ready     = gauge("ready", "Whether /readyz answers 200.")
	connected = gauge("nats_connected", "Whether the host is connected to NATS.")

	memoryBudget  = gauge("memory_budget_bytes", "The host's memory budget.")
	memoryUsed    = gauge("memory_used_bytes", "Memory that counts against the budget.", "kind")
	memoryWaiting = gauge("memory_waiting", "Whether work waits because the host is at its memory budget.")

	reactorState   = gauge("reactor_state", "1 for the state that the reactor is in on this host, and 0 for the others.", "reactor", "state")
	reactorWarning = gauge("reactor_warning", "Whether the reactor runs despite a problem of this kind.", "reactor", "kind")
	moduleInfo     = gauge("module_info", "The SHA-256 of the module in use, and where it came from. Always 1.", "reactor", "digest", "origin")
	breakerSince   = gauge("breaker_open_since_seconds", "Unix time at which the breaker opened, with the class of this host's latest failure. Absent while it is closed.", "reactor", "cause")
	instances      = gauge("instances", "Instances of the module, busy or idle.", "reactor")

	attempts          = counter("attempts_total", "Attempts at an event that this host has settled.", "reactor", "outcome")
	faults            = counter("faults_total", "Attempts that ended in a guest fault.", "reactor", "kind")
	splits            = counter("batch_splits_total", "Calls with several events that ended in a guest fault, and were split.", "reactor", "kind")
	deadLettersStored = counter("dead_letters_stored_total", "Dead letters that this host has stored.", "reactor")
	swaps             = counter("module_swaps_total", "Times that the module was replaced.", "reactor")
	requests          = counter("outgoing_http_requests_total", "HTTP requests of the handler, by the class of their status.", "reactor", "class")

	readSuccess    = gauge("server_read_success", "Whether all the reactor's metrics could be read from the server.", "reactor")
	backlog        = gauge("backlog_events", "Events that are not yet delivered, over all hosts.", "reactor")
	unacknowledged = gauge("unacknowledged_events", "Events that run or wait for a retry, over all hosts.", "reactor")
	oldestAge      = gauge("oldest_pending_age_seconds", "Time since the oldest unfinished event was stored, or 0 if there is none.", "reactor")
	paused         = gauge("reactor_paused", "Whether an operator has paused the reactor.", "reactor")
	deadLetters    = gauge("dead_letters", "Dead letters that are kept, over all hosts.", "reactor")
)

func handlerDuration(reactor string) prometheus.Histogram {
	return histogram("handler_duration_seconds", "Time of a call of the handler.", reactor,
		.000025, .0001, .00025, .001, .0025, .01, .025, .1, .25, 1, 2.5, 10, 30)
}

func requestDuration(reactor string) prometheus.Histogram {
	return histogram("outgoing_http_request_duration_seconds", "Time from an HTTP request of the handler to the response's headers or an error.", reactor,
		prometheus.DefBuckets...)
}

func batchSize(reactor string) prometheus.Histogram {
	return histogram("batch_size_events", "Events in a call of the batch handler.", reactor, 1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000)
}

func histogram(name, help, reactor string, buckets ...float64) prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: prefix + name, Help: help, ConstLabels: prometheus.Labels{"reactor": reactor}, Buckets: buckets,
	})
}

// Describe sends nothing, which lets series come and go with their reactors.
func (m *Monitor) Describe(chan<- *prometheus.Desc) {}

// Collect sends the series of the configured reactors, and waits at most maxWait for
// JetStream. An unknown value is left out.
func (m *Monitor) Collect(metrics chan<- prometheus.Metric) {
	out, snap := scrape(metrics), m.snapshot()
	out.send(buildInfo, 1, m.version)
	out.sendBool(ready, snap.health.Ready)
	out.sendBool(connected, snap.connected)
	out.sendMemory()
	for i, read := range m.scrapeCache.get(snap) {
		r := &snap.reactors[i]
		out.sendState(r)
		out.sendCounters(r.name(), r.counters)
		if r.Batched {
			out.sendBatches(r.name(), r.counters)
		}
		out.sendStats(r.name(), read)
	}
}

// scrape is the channel of one Collect call.
type scrape chan<- prometheus.Metric

func (s scrape) send(f family, value float64, labels ...string) {
	metric, err := prometheus.NewConstMetric(f.desc, f.kind, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(f.desc, err)
	}
	s <- metric
}

func (s scrape) sendBool(f family, isSet bool, labels ...string) {
	var value float64
	if isSet {
		value = 1
	}
	s.send(f, value, labels...)
}

func (s scrape) sendMemory() {
	usage := budget.CurrentUsage()
	s.send(memoryBudget, float64(usage.Limit))
	s.send(memoryUsed, float64(usage.Instances), "instances")
	s.send(memoryUsed, float64(usage.Events), "events")
	s.sendBool(memoryWaiting, budget.Problem() != nil)
}

func (s scrape) sendState(r *reactor) {
	for _, state := range reactorStates {
		s.sendBool(reactorState, r.condition == state, r.name(), string(state))
	}
	for _, kind := range warnings {
		s.sendBool(reactorWarning, slices.ContainsFunc(r.problems, func(p Problem) bool { return p.Kind == kind }), r.name(), string(kind))
	}
	if r.breaker != nil {
		s.send(breakerSince, float64(r.breaker.Since.Unix()), r.name(), r.counters.failureCause())
	}
	s.send(instances, float64(r.instances()), r.name())
	if r.Digest != "" {
		origin := "file"
		if r.Deployed {
			origin = "deploy"
		}
		s.send(moduleInfo, 1, r.name(), r.Digest, origin)
	}
}

func (s scrape) sendCounters(reactor string, c *counters) {
	for _, status := range outcomes {
		s.send(attempts, float64(c.attempts[status].Load()), reactor, status.String())
	}
	for i, kind := range faultKinds {
		s.send(faults, float64(c.faults[i].Load()), reactor, string(kind))
	}
	for i, class := range httpClasses {
		s.send(requests, float64(c.requests[i].Load()), reactor, class)
	}
	s.send(deadLettersStored, float64(c.deadLetters.Load()), reactor)
	s.send(swaps, float64(c.swaps.Load()), reactor)
	s <- c.handlerTime
	s <- c.requestTime
}

func (s scrape) sendBatches(reactor string, c *counters) {
	for i, kind := range faultKinds {
		s.send(splits, float64(c.splits[i].Load()), reactor, string(kind))
	}
	s <- c.batchSize
}

func (s scrape) sendStats(reactor string, read result[stats]) {
	s.sendBool(readSuccess, read.err == nil, reactor)
	if d := read.value.consumer; d != nil {
		s.send(backlog, float64(d.Pending), reactor)
		s.send(unacknowledged, float64(d.Unacknowledged), reactor)
		s.send(oldestAge, ageOf(d.oldest).Seconds(), reactor)
		s.sendBool(paused, d.Paused, reactor)
	}
	if n := read.value.deadLetters; n != nil {
		s.send(deadLetters, float64(*n), reactor)
	}
}
