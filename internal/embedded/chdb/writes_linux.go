package chdb

import "debug/elf"

const errnoFunction = "__errno_location"

func importSections(path string) (sections []section, err error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for _, s := range file.Sections {
		if s.Name == ".got" || s.Name == ".got.plt" {
			sections = append(sections, section{start: s.Addr, size: s.Size})
		}
	}
	return sections, nil
}
