// An independent Sparkplug B codec. Each line in is a payload to encode, or hexadecimal text to decode.
const readline = require("readline");
const codec = require("sparkplug-payload").get("spBv1.0");

const plain = (key, value) => (value && typeof value.toNumber === "function" ? value.toNumber() : value);

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const given = JSON.parse(line);
  const result =
    typeof given === "string"
      ? codec.decodePayload(Buffer.from(given, "hex"))
      : Buffer.from(codec.encodePayload(given)).toString("hex");
  console.log(JSON.stringify(result, plain));
});
