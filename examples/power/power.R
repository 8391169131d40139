# The power of a two-sample t-test, by simulation.
input <- file(Sys.getenv("FARM_TASK_INPUT"), "r", raw = TRUE)
output <- file(Sys.getenv("FARM_TASK_OUTPUT"), "w", raw = TRUE)

# Base R has no JSON parser. This reads a number whose name occurs once in the line.
number <- function(line, name) as.numeric(sub(sprintf('.*"%s": *([^,}]+).*', name), "\\1", line))

power <- function(n, effect, trials) {
  mean(replicate(trials, t.test(rnorm(n), rnorm(n, effect), var.equal = TRUE)$p.value < 0.05))
}

while (length(line <- readLines(input, n = 1)) > 0) {
  set.seed(number(line, "seed"))
  answer <- tryCatch(
    sprintf('{"result": {"power": %.17g}}', power(number(line, "n"), number(line, "effect"), number(line, "trials"))),
    error = function(e) sprintf('{"error": %s, "permanent": true}', encodeString(conditionMessage(e), quote = '"'))
  )
  writeLines(answer, output)
  flush(output)
}
