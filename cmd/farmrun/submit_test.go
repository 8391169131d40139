package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/farmrun/farmrun/internal/test/testbed"
)

func TestSubmit(t *testing.T) {
	testscript.Run(t, scripts(t, "testdata/submit", func() string { return testbed.Database(t) }))
}
