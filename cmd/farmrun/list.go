package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/farmrun/farmrun/internal/config"
	"github.com/farmrun/farmrun/internal/event"
	"github.com/farmrun/farmrun/internal/run"
	"github.com/farmrun/farmrun/internal/store"
	"github.com/farmrun/farmrun/internal/ui/status"
)

func listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [STORE | CONFIG]",
		Short: "List the campaigns of a store",
		Example: `  farmrun list --store postgres://db/lab
  farmrun list ising.db --json
  farmrun list               those of FARM_STORE, or else of this folder's *.db`,
	}
	request := run.NewRequest()
	cmd.Flags().StringVar(&request.Overrides.Store, "store", "", "the store: a PostgreSQL `URL` or keyword string, or sqlite:PATH")
	asJSON := cmd.Flags().Bool("json", false, "print one JSON list")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		addresses, err := listedStores(&request, args)
		if err != nil {
			return err
		}
		entries := []status.Entry{}
		var unreadable error
		for _, address := range addresses {
			found, err := list(cmd.Context(), address)
			entries, unreadable = append(entries, found...), errors.Join(unreadable, err)
		}
		switch {
		case unreadable != nil && len(entries) == 0:
			return unreadable
		case *asJSON:
			err = json.NewEncoder(os.Stdout).Encode(entries)
		default:
			err = status.WriteList(os.Stdout, entries)
		}
		if err == nil && unreadable != nil {
			notice(unreadable.Error())
			return exitCode(event.ExitFailed)
		}
		return err
	}
	return cmd
}

func listedStores(request *run.Request, args []string) (addresses []string, err error) {
	switch {
	case len(args) > 1:
		return nil, errors.New("name one store, as in `farmrun list results.db`")
	case len(args) == 1 && config.AsStore(args[0]) == "":
		request.Config = args[0]
		cfg, err := request.Load()
		if err != nil {
			return nil, err
		}
		return []string{cfg.Store}, nil
	}
	address, err := givenStore(args, request.Overrides.Store)
	if address != "" || err != nil {
		return []string{address}, err
	}
	files, _ := filepath.Glob("*.db") // the pattern is valid
	for _, file := range files {
		if address := config.AsStore(file); address != "" {
			addresses = append(addresses, address)
		}
	}
	if addresses == nil {
		return nil, errors.New("this folder has no *.db; name a store, as in `farmrun list --store postgres://db/lab`")
	}
	return addresses, nil
}

func list(ctx context.Context, address string) (entries []status.Entry, err error) {
	names, where, err := store.List(ctx, address)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		notice(noCampaigns(address, where))
	}
	configs, err := status.Recorded(ctx, address, names)
	for _, cfg := range configs {
		entry, failed := status.NewEntry(ctx, cfg)
		if failed == nil {
			entries = append(entries, entry)
		}
		err = errors.Join(err, failed)
	}
	return entries, err
}
