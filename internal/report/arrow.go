package report

import (
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/questlog/questlog/pipeline"
)

// names is a column of lists of names.
type names struct {
	list *array.List
	all  *array.String
}

func namesOf(r arrow.Record, column string) names {
	return names{pipeline.Column[*array.List](r, column), pipeline.Elements[*array.String](r, column)}
}

// each passes visit the names of row i, with their positions among those of all rows. They are valid while the record is.
func (n names) each(i int, visit func(j int, name string)) {
	for j := range pipeline.Span(n.list, i) {
		visit(j, n.all.Value(j))
	}
}

// entries is a column of lists of names, with the values that go with them.
type entries struct {
	names
	values *array.Float64
}

func entriesOf(r arrow.Record, names, values string) entries {
	return entries{namesOf(r, names), pipeline.Elements[*array.Float64](r, values)}
}
