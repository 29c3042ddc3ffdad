package meter

import (
	"bytes"

	"github.com/rita-host/rita-host/internal/wasmbin"
)

// sections builds a module from the entries of each of its sections.
type sections map[byte][]wasmbin.Buffer

func (s sections) encode() wasmbin.Buffer {
	out := wasmbin.Buffer(wasmbin.Magic + wasmbin.CoreVersion)
	for _, id := range wasmbin.SectionOrder {
		if id == wasmbin.SectionStart || id == wasmbin.SectionDataCount {
			for _, number := range s[id] {
				out = out.Raw(id).Sized(number)
			}
			continue
		}
		var v wasmbin.Vector
		for _, entry := range s[id] {
			v.Add(entry)
		}
		out = out.Section(id, v)
	}
	return out
}

// with adds entries to a section.
func (s sections) with(id byte, entries ...wasmbin.Buffer) sections {
	s[id] = append(s[id], entries...)
	return s
}

// program is a module with one page of memory and one function, of type
// () -> () and exported as "run".
func program(locals uint32, code ...wasmbin.Buffer) sections {
	return sections{
		wasmbin.SectionType:     {{wasmbin.TypeFunc, 0, 0}},
		wasmbin.SectionFunction: {{0}},
		wasmbin.SectionMemory:   {{0, 1}},
		wasmbin.SectionExport:   {wasmbin.Buffer{}.Name("run").Raw(wasmbin.KindFunction, 0)},
		wasmbin.SectionCode:     {body(locals, code...)},
	}
}

// body is an entry of the code section, with that many i32 locals.
func body(locals uint32, code ...wasmbin.Buffer) wasmbin.Buffer {
	out := wasmbin.Buffer{1}.U32(locals).Raw(wasmbin.TypeI32)
	for _, part := range code {
		out = out.Raw(part...)
	}
	return wasmbin.Buffer{}.Sized(out.Raw(wasmbin.OpEnd))
}

func repeat(n int, code wasmbin.Buffer) wasmbin.Buffer { return bytes.Repeat(code, n) }

// each joins the code that part returns for 0 to n-1.
func each(n int, part func(i uint32) wasmbin.Buffer) wasmbin.Buffer {
	var out wasmbin.Buffer
	for i := range uint32(n) {
		out = out.Raw(part(i)...)
	}
	return out
}
