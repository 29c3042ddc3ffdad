package meter

const nameSection = "name"

// Subsections of the name section.
const (
	namesModule = iota
	namesFunctions
	namesLocals
)

// names is what stack traces use of the name section.
type names struct {
	found     bool
	module    string
	functions []functionName
}

type functionName struct {
	index uint32
	name  string
}

// readCustom keeps names and drops the rest: DWARF and other sections about
// the code hold offsets and indexes that the rewrite makes stale.
func (m *module) readCustom(r *reader) {
	if r.name() != nameSection {
		r.skipRest()
		return
	}
	if m.names.found {
		r.malformed("two name sections")
	}
	m.names.found = true
	for r.more() {
		id := r.byte()
		r.sized(func(r *reader) { m.names.readSubsection(id, r) })
	}
}

func (n *names) readSubsection(id byte, r *reader) {
	switch id {
	case namesModule:
		n.module = r.name()
	case namesFunctions:
		n.functions = make([]functionName, r.count(maxImports+maxFunctions, "function names"))
		for i := range n.functions {
			n.functions[i] = functionName{index: r.u32(), name: r.name()}
		}
	case namesLocals:
		for range r.count(maxImports+maxFunctions, "lists of local names") {
			r.u32()
			for range r.count(maxLocals, "local names") {
				r.u32()
				r.name()
			}
		}
	default:
		r.skipRest()
	}
}

// encodeNames returns the content of the new name section.
func (m *module) encodeNames() buffer {
	out := buffer{}.name(nameSection)
	if m.names.module != "" {
		out = out.raw(namesModule).sized(buffer{}.name(m.names.module))
	}
	var functions vector
	for _, f := range m.names.functions {
		if f.index < m.functionCount() {
			functions.add(buffer{}.u32(m.shifted(f.index)).name(f.name))
		}
	}
	for i, h := range m.added.helpers {
		functions.add(buffer{}.u32(m.helperIndex(i)).name(TickModule + "." + h.name))
	}
	return out.section(namesFunctions, functions)
}
