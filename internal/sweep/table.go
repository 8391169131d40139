package sweep

import "fmt"

func (s *Sweep) addTable() error {
	if s.cfg.Table.Path != "" {
		return fmt.Errorf("%s: tables cannot be read yet", s.cfg.Place("table"))
	}
	return nil
}
