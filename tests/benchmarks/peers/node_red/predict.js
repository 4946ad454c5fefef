const { session, tags, Tensor, Float64Array } = global.get("model");
if (!session) return null;
const features = new Tensor("float64", Float64Array.from(tags, (tag) => msg.payload[tag]), [1, tags.length]);
const { values } = await session.run({ features }, ["values"]);
msg.payload = JSON.stringify({ time: new Date().toISOString(), value: values.data[0] });
return msg;
