package chdb

import "debug/macho"

const errnoFunction = "__error"

func importSections(path string) (sections []section, err error) {
	file, err := macho.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for _, s := range file.Sections {
		if s.Name == "__got" || s.Name == "__la_symbol_ptr" {
			sections = append(sections, section{start: s.Addr, size: s.Size})
		}
	}
	return sections, nil
}
