// Jest, Vitest and Mocha take a reporter only as an argument. Preloaded, this adds one through any wrapper script.
const report = `${__dirname}/reports/${process.pid}-${Date.now()}`;
const json = ["--outputFile", `${report}.json`];
const wanted = {
  jest: ["--json", ...json],
  vitest: ["--reporter=default", "--reporter=json", ...json],
  mocha: ["--reporter", "json", "--reporter-option", `output=${report}.json`],
};
const program = /[\\/]_?(jest|vitest|mocha)(\.[cm]?js)?$/.exec(process.argv[1] || "");

// A runner that a runner started is a worker, or the subject of a test.
if (program && !process.env.GATE_REPORTER_ADDED) {
  process.env.GATE_REPORTER_ADDED = "1";
  const given = process.argv.splice(2);
  const isReporter = (word) => program[1] === "mocha" && /^(-R|--reporter)$/.test(word);
  const kept = given.filter((word, n) => !isReporter(word) && !isReporter(given[n - 1]) && word !== "--bail");
  process.argv.push(...kept, ...wanted[program[1]]);
}
