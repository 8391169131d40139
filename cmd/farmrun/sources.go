package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/farmrun/farmrun/internal/campaign"
	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/run"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/sweep"
	"github.com/farmrun/farmrun/internal/ui/console"
	"github.com/farmrun/farmrun/internal/ui/status"
)

// withSources makes cmd take a campaign to read: by its config, or by its store and name alone.
func withSources(cmd *cobra.Command, do func(context.Context, []status.Source) error) *cobra.Command {
	request := run.NewRequest()
	request.AddOverrides(cmd.Flags())
	name := cmd.Flags().String("name", "", "the campaign's `NAME`, where a store stands in place of CONFIG and holds several")
	cmd.Flags().StringVar(&request.Stage, "stage", "", "the `NAME` of one of the campaign's stages")
	cmd.ValidArgsFunction = completeConfig
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		switch {
		case len(args) > 1:
			return fmt.Errorf("name one config file or one store, as in `farmrun %s config.yaml`", cmd.Name())
		case len(args) == 1 && config.AsStore(args[0]) == "":
			request.Config = args[0]
			if *name != "" {
				request.Overrides.Set = append(request.Overrides.Set, "name="+*name)
			}
			cfg, err := request.Load()
			if err != nil {
				return err
			}
			return openStores(ctx, cfg, request.Stage, underSweeps(do))
		case len(request.Overrides.Set) > 0:
			return errors.New("--set changes a config, so name one")
		}
		address, err := givenStore(args, request.Overrides.Store)
		if err == nil && address == "" && exists(*name+".db") {
			address, err = config.ParseStore(*name+".db", "--name")
		}
		if err != nil {
			return err
		} else if address == "" {
			return fmt.Errorf("name one config file, as in `farmrun %s config.yaml`, or a store, as in `farmrun %[1]s --store URL --name NAME`", cmd.Name())
		}
		cfg, err := findRecorded(ctx, address, *name)
		if err != nil {
			return err
		}
		return openStores(ctx, cfg, request.Stage, do)
	}
	return cmd
}

// givenStore returns the address in the argument, the flag or the variable, or else "".
func givenStore(args []string, flag string) (string, error) {
	switch variable := os.Getenv("FARM_STORE"); {
	case len(args) > 0 && flag != "":
		return "", errors.New("the argument is a store, and so is --store; give one of them")
	case len(args) > 0:
		return config.ParseStore(args[0], "the argument")
	case flag != "":
		return config.ParseStore(flag, "--store")
	case variable != "":
		return config.ParseStore(variable, "FARM_STORE")
	}
	return "", nil
}

// noCampaigns says what may be why a store shows none.
func noCampaigns(address, where string) string {
	path, isFile := strings.CutPrefix(address, store.SQLite+":")
	switch {
	case isFile && !exists(path):
		return "there is no " + where
	case isFile:
		return where + " holds no campaign"
	}
	return where + " holds no campaign that this role sees; if they are in a schema of their own, end the URL with ?search_path=SCHEMA"
}

// findRecorded returns the campaign or stage of that name, or with none the store's only campaign.
func findRecorded(ctx context.Context, address, name string) (*config.Config, error) {
	names, where, err := store.List(ctx, address)
	if err != nil {
		return nil, err
	} else if len(names) == 0 {
		return nil, errors.New(noCampaigns(address, where))
	}
	near := slices.DeleteFunc(slices.Clone(names), func(stored string) bool { return !strings.HasPrefix(stored, name) })
	configs, unreadable := status.Recorded(ctx, address, near)
	if name == "" && len(configs) == 1 && unreadable == nil {
		return configs[0], nil
	}
	for _, cfg := range configs {
		for _, part := range append([]*config.Config{cfg}, cfg.Stages...) {
			if part.Name == name {
				return part, nil
			}
		}
	}
	if unreadable != nil && (name != "" || configs == nil) {
		return nil, unreadable
	}
	configs, _ = status.Recorded(ctx, address, names) // for the message, those that can be read will do
	names = nil
	for _, cfg := range configs {
		names = append(names, cfg.Name)
	}
	listed := event.List(names, 20, console.Brief)
	if name == "" {
		return nil, fmt.Errorf("%s holds several campaigns; choose one with --name: %s", where, listed)
	}
	return nil, fmt.Errorf("%s holds no campaign %q%s", where, name, cmp.Or(event.DidYouMean(name, names), "; it has: "+listed))
}

// underSweeps makes do see what the config asks for, whichever sweep ran last.
func underSweeps(do func(context.Context, []status.Source) error) func(context.Context, []status.Source) error {
	return func(ctx context.Context, sources []status.Source) error {
		for i, s := range sources {
			asked, err := sweep.New(s.Config)
			if err == nil {
				defer asked.Close()
			} else if _, absent := s.Store.Campaign(ctx); absent != nil {
				return err
			} else {
				notice(fmt.Sprintf("going by the sweep as it last ran, since the config's cannot be made: %v", err)) // results outlive their inputs
			}
			sources[i].Store, sources[i].Sweep = campaign.Under(s.Store, s.Config, asked), asked
		}
		return do(ctx, sources)
	}
}
