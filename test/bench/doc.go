// Package bench measures the pipeline's hot paths, each beside its peer or its
// floor in the same run. test/bench/table runs these with the other
// packages' benchmarks and prints the table in docs/performance.md.
package bench
