package demo

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// table names one kind of thing that the shop stores.
type table string

const (
	sessions table = "sessions"
	carts    table = "carts"
	orders   table = "orders"
	scripts  table = "assets"
)

// store counts how often each key was added to a table.
type store interface {
	add(t table, key string) error
	count(t table, key string) (int64, error)
	clear(t table) error
}

// memoryStore loses everything when the process ends.
type memoryStore struct {
	mu     sync.Mutex
	tables map[table]map[string]int64
}

func (s *memoryStore) add(t table, key string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables[t] == nil {
		s.tables[t] = map[string]int64{}
	}
	s.tables[t][key]++
	return nil
}

func (s *memoryStore) count(t table, key string) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tables[t][key], nil
}

func (s *memoryStore) clear(t table) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.tables, t)
	return nil
}

// folderStore is a folder that replicas can share. Each key is a file, which grows
// by a byte each time that the key is added.
type folderStore string

func (s folderStore) tableFolder(t table) string {
	return filepath.Join(string(s), "loadcheck-"+string(t))
}

// path hashes the key, since a client chose it.
func (s folderStore) path(t table, key string) string {
	return filepath.Join(s.tableFolder(t), fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
}

func (s folderStore) add(t table, key string) error {
	if err := os.MkdirAll(s.tableFolder(t), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(s.path(t, key), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n")
	return errors.Join(err, file.Close())
}

func (s folderStore) count(t table, key string) (int64, error) {
	info, err := os.Stat(s.path(t, key))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (s folderStore) clear(t table) error { return os.RemoveAll(s.tableFolder(t)) }
