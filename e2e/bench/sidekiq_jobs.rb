# For a Sidekiq worker with two queues. It adds JOBS jobs while it works them, and prints the seconds that took.
require "sidekiq"

FINISHED = Thread::Queue.new

class Work
  include Sidekiq::Worker

  def perform(job) = FINISHED.push(job)
end

Sidekiq.configure_server do |config|
  config.logger.level = Logger::WARN
  config.on(:startup) do
    Thread.new do
      jobs, began = Integer(ENV.fetch("JOBS")), Process.clock_gettime(Process::CLOCK_MONOTONIC)
      jobs.times { |job| Work.set(queue: job.even? ? "default" : "mail").perform_async(job) }
      jobs.times { FINISHED.pop }
      puts "seconds: #{Process.clock_gettime(Process::CLOCK_MONOTONIC) - began}"
    rescue => error
      puts error.full_message
    ensure
      $stdout.flush
      exit!(0)
    end
  end
end
