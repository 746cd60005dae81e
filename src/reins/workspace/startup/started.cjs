// Notes that this process began. One that is killed writes no coverage, and would go unnoticed.
try {
  const folder = process.env.NODE_V8_COVERAGE;
  const isRunner = process.execArgv.includes("--test"); // it only starts others, and writes none
  if (/reins-lines-\w+$/.test(folder) && !isRunner) {
    require("fs").writeFileSync(`${folder}/node-${process.pid}`, "");
  }
  delete require.cache[__filename];
} catch (error) {
  // It may not be allowed to write, and must run all the same.
}
