package jobs

import (
	"os/exec"
	"path/filepath"
	"testing"

	"shoal/e2e/internal/nodejs"
	"shoal/e2e/internal/proc"
)

// App is an application that is built on one library.
type App struct {
	Name string
	// Databases are those that it uses. No two apps share one, and none uses database 0.
	Databases []int
	// commands returns the producer's command line, and then each worker's. They run in testdata.
	commands func(t testing.TB) [][]string
}

// The applications.
var (
	Celery = App{"Celery", []int{2, 1}, func(t testing.TB) [][]string {
		return [][]string{python(t, "celery_app.py"), python(t, "-m", "celery", "--app", "celery_app", "worker", "--queues", "celery,mail", "--concurrency", "2")}
	}}
	RQ = App{"RQ", []int{3}, func(t testing.TB) [][]string {
		return [][]string{python(t, "rq_app.py"), python(t, "-m", "rq.cli", "worker", "--config", "rq_app", "--with-scheduler")}
	}}
	DjangoRedis = App{"django-redis", []int{4, 5}, func(t testing.TB) [][]string {
		return [][]string{python(t, "django_app.py", "django_redis.cache.RedisCache")}
	}}
	Django = App{"Django", []int{6, 7}, func(t testing.TB) [][]string {
		return [][]string{python(t, "django_app.py", "django.core.cache.backends.redis.RedisCache")}
	}}
	Sidekiq = App{"Sidekiq", []int{8}, func(t testing.TB) [][]string {
		sidekiq := proc.Tool(t, "sidekiq")
		// Debian's gems are for the Ruby beside their programs, which may not be first on PATH.
		return [][]string{{beside(sidekiq, "ruby"), "sidekiq_app.rb"}, {sidekiq, "--require", "./sidekiq_app.rb", "--queue", "default", "--queue", "mail"}}
	}}
	RedisPyCache = App{"redis-py-cache", []int{9}, func(t testing.TB) [][]string {
		return [][]string{python(t, "redis_py_cache.py")}
	}}
	BullMQ = App{"BullMQ", []int{10}, func(t testing.TB) [][]string {
		if err := nodejs.Installed("bullmq"); err != nil {
			proc.Missing(t, err.Error())
		}
		return [][]string{{"node", "bullmq_app.js"}, {"node", "bullmq_app.js", "worker"}}
	}}
)

// All lists the applications.
var All = []App{Celery, RQ, DjangoRedis, Django, Sidekiq, RedisPyCache, BullMQ}

// python returns a command line for the environment that has Celery and the other libraries, as .ci/run makes it.
func python(t testing.TB, args ...string) []string {
	path := beside(proc.Tool(t, "celery"), "python3")
	const probe = "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, ['rq', 'django', 'django_redis', 'redis'])))"
	if exec.Command(path, "-c", probe).Run() != nil {
		proc.Missing(t, path+" lacks rq, django, django-redis or redis-py; see .ci/run")
	}
	return append([]string{path}, args...)
}

func beside(program, name string) string { return filepath.Join(filepath.Dir(program), name) }
