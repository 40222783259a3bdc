package config

import (
	"go.yaml.in/yaml/v3"

	"github.com/questlog/questlog/internal/config/catalogfile"
)

// CatalogSource is where the quests come from: a file's path, or a list of their rows.
type CatalogSource struct {
	Path string
	Rows []catalogfile.Row
}

// UnmarshalYAML takes a path, or a list of mappings from columns to cells.
func (s *CatalogSource) UnmarshalYAML(node *yaml.Node) error {
	if s.Path = node.Value; node.Kind == yaml.ScalarNode {
		return nil
	}
	const form = "quests is the path of a catalog, or a list of its rows, as in [{id: rats, type: kill, title: Clear the cellar}]"
	if node.Kind != yaml.SequenceNode {
		return errorAt(node, form)
	}
	for _, member := range node.Content {
		row := catalogfile.Row{}
		for column, cell := range pairsOf(member) {
			if cell.Kind != yaml.ScalarNode {
				return errorAt(cell, "write %.40q as it would be in a cell of the catalog", column)
			}
			if !isNull(cell) {
				row[column] = cell.Value
			}
		}
		if len(row) == 0 {
			return errorAt(member, form)
		}
		s.Rows = append(s.Rows, row)
	}
	return nil
}

func (c *Config) loadCatalog() (err error) {
	var file catalogfile.File
	if c.Quests.Path != "" {
		c.Quests.Path = resolve(c.Path, c.Quests.Path)
		file, err = catalogfile.Read(c.Quests.Path, c.BoardNames())
	} else if len(c.Quests.Rows) > 0 {
		file, err = catalogfile.FromRows(c.Quests.Rows, c.BoardNames())
	}
	c.Catalog, c.Quests.Rows, c.Warnings = file.Catalog, file.Rows, file.Warnings
	return err
}
