package display

import "github.com/questlog/questlog/abtest"

// Chart is what the site hands to Chart.js. It is drawn on a canvas, where text can only be text.
type Chart struct {
	Kind ChartKind `json:"kind"`
	// Title and Caption stand above the chart. About describes it to those who cannot see it.
	Title   string `json:"-"`
	Caption string `json:"-"`
	About   string `json:"-"`
	// Labels name the categories. A line chart has none, as each series has its own X.
	Labels []string `json:"labels"`
	Series []Series `json:"series"`
	// Across and Up title the axes.
	Across string `json:"across,omitempty"`
	Up     string `json:"up,omitempty"`
	// Percent says that values are shares, Points that they are differences of shares, and Time that X is in Unix milliseconds.
	Points  bool `json:"points,omitempty"`
	Percent bool `json:"percent,omitempty"`
	Time    bool `json:"time,omitempty"`
	// Days says that each time stands for a whole day.
	Days bool `json:"days,omitempty"`
	// Zero keeps zero in view on a line chart.
	Zero bool `json:"zero,omitempty"`
	// Low makes a chart of columns less tall, for one that shares a panel.
	Low bool `json:"low,omitempty"`
	// Piled puts each series' columns on top of those of the one before.
	Piled bool `json:"piled,omitempty"`
	// Marks are the moments on a line chart at which something changed.
	Marks []Mark `json:"marks,omitempty"`
}

// Mark is a labelled place on a chart's X axis.
type Mark struct {
	X     float64 `json:"x"`
	Label string  `json:"label"`
}

// ChartKind is the way that a chart is drawn.
type ChartKind string

// The kinds of chart.
const (
	Lines ChartKind = "lines"
	// ColumnBars stand up, and rowBars lie down.
	ColumnBars ChartKind = "columns"
	RowBars    ChartKind = "rows"
	// Stacked rows divide a whole among the series, and likert rows among the answers 1 to 5.
	Stacked ChartKind = "stacked"
	Likert  ChartKind = "likert"
)

// Series is one line, or one colour of bars.
type Series struct {
	Name string `json:"name"`
	// Swatch picks the colour, and with it the dashes, marker or hatching.
	Swatch int        `json:"swatch"`
	X      []float64  `json:"x,omitempty"`
	Y      []*float64 `json:"y"`
	// Low and High bound a band around a line.
	Low  []float64 `json:"low,omitempty"`
	High []float64 `json:"high,omitempty"`
	// Bands does the same for a line on which some points have none.
	Bands []*abtest.Interval `json:"bands,omitempty"`
}

// Swatches is how many colours the site has for series.
const Swatches = 8

// Swatch returns the colour, from 1, of the series at an index. The first is grey, for a control.
func Swatch(index int) int { return index%Swatches + 1 }
