// Package sdk tests the Go, TypeScript and C# SDKs with one suite, against a real
// `questlog up` behind a proxy that cuts, delays and repeats requests.
//
// Each SDK has a driver, which takes one command at a time as JSON and answers with
// a result. A runtime whose tools are not on PATH is skipped, unless
// QUESTLOG_TEST_ALL_SDKS is set.
package sdk
