package streams

import "github.com/loadcheck/loadcheck/validate/verdict/internal/timeline"

// maxServerVersions bounds a service that names a new version or instance in every answer.
const maxServerVersions = 1000

// servers knows what the requests say of the servers that hold streams.
type servers struct {
	seen       map[string]bool            // versions
	byClass    map[*timeline.Class]string // the latest version
	byInstance map[uint64]string          // likewise, for the instances that have held a stream
}

func newServers() servers {
	return servers{seen: map[string]bool{}, byClass: map[*timeline.Class]string{}, byInstance: map[uint64]string{}}
}

func (s servers) follow(instance string) {
	hash := timeline.InstanceHash(instance)
	if _, known := s.byInstance[hash]; !known && instance != "" && len(s.byInstance) < maxServerVersions {
		s.byInstance[hash] = ""
	}
}

func (s servers) answered(r *timeline.Request) {
	if r.Version == "" {
		return
	}
	if len(s.seen) < maxServerVersions {
		s.seen[r.Version] = true
	}
	s.byClass[r.Class] = r.Version
	if _, followed := s.byInstance[r.Instance]; followed {
		s.byInstance[r.Instance] = r.Version
	}
}

// isCurrent reports whether a stream's server is still in service: some class gets its
// version, or the same process has taken on another.
func (s servers) isCurrent(stream *heldStream) bool {
	for _, version := range s.byClass {
		if version == stream.version {
			return true
		}
	}
	latest := s.byInstance[timeline.InstanceHash(stream.instance)]
	return latest != "" && latest != stream.version
}

// superseded reports whether requests used to get a stream's version, and no longer do.
func (s servers) superseded(stream *heldStream) bool {
	return s.seen[stream.version] && !s.isCurrent(stream)
}
