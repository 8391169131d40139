// Package report holds the end-to-end tests of farmrun report, init and schema.
package report
