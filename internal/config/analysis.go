package config

// Analysis is the top-level settings of reports. It is logged with each Declaration.
type Analysis struct{}

// ExperimentAnalysis is the settings of one experiment's report.
type ExperimentAnalysis struct{}

// completeAnalysis checks the settings of reports and fills in their defaults.
func (c *Config) completeAnalysis() error { return nil }
