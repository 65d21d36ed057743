# Sidekiq with two queues. It keeps no results, so a job stores its own.
require "sidekiq"
require "sidekiq/api"

PATIENCE = 30

# By default, a delayed job may wait 15 s for the first poll.
Sidekiq.options[:poll_interval_average] = 0.2

def record(event, job, detail = "")
  File.write(ENV.fetch("LEDGER"), "#{event} #{job} #{detail}\n", mode: "a")
end

def payload(job) = {"job" => job, "text" => "żółć \"🐟\"\r\n"}

class Work
  include Sidekiq::Worker

  def perform(data)
    Sidekiq.redis { |redis| redis.set("result:#{data["job"]}", JSON.generate(data, ascii_only: true)) }
    record("finished", data["job"])
  end
end

def add(job)
  case job % 4
  when 0 then Work.perform_async(payload(job))
  when 1 then Work.set(queue: "mail").perform_async(payload(job))
  when 2 then Work.perform_in(0.1, payload(job))
  when 3 then Sidekiq::Client.push_bulk("class" => Work, "args" => [[payload(job)]])
  end
end

def check(job)
  result = JSON.parse(Sidekiq.redis { |redis| redis.get("result:#{job}") })
  raise "the result is #{result}" unless result == payload(job)

  deadline = Time.now + PATIENCE
  until Sidekiq::ProcessSet.new.count == 1
    raise "the worker has no heartbeat" if Time.now > deadline

    sleep 0.005
  end
end

if $PROGRAM_NAME == __FILE__
  events = {"add" => %w[acknowledged refused], "check" => %w[confirmed fault]}
  $stdin.each_line do |line|
    action, job = line.split
    success, failure = events.fetch(action)
    send(action, Integer(job))
    record(success, job)
  rescue => error
    record(failure, job, error.message.dump)
  end
end
