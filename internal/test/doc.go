// Package test holds, in its folders, all that only tests and benchmarks use. Its own tests
// check the layout of the project.
package test
