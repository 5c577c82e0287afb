package nginx

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// AddLocations writes files into nginx's root, adds location blocks to its
// configuration, and waits until it serves them. A later call replaces the blocks.
func (s *Server) AddLocations(blocks string, files map[string][]byte) error {
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(s.dir, name), data, 0o644); err != nil {
			return err
		}
	}
	probe := fmt.Sprintf("/reloaded-%d", time.Now().UnixNano())
	blocks += "\nlocation = " + probe + " { return 204; }\n"
	if err := os.WriteFile(filepath.Join(s.dir, "added.locations"), []byte(blocks), 0o600); err != nil {
		return err
	}
	if err := s.Reload(); err != nil {
		return err
	}
	client := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	for range 25 {
		time.Sleep(200 * time.Millisecond)
		if resp, err := client.Get("http://" + s.HTTP + probe); err == nil {
			resp.Body.Close()
			if resp.StatusCode == http.StatusNoContent {
				return nil
			}
		}
	}
	return fmt.Errorf("nginx did not load the locations in %s", s.dir)
}
