-- SPDX-License-Identifier: MIT
-- Grows and shrinks tables, strings and coroutine stacks under both of the collector's modes.

local function checksum(text)
	local sum = 0
	for at = 1, #text - 7, 8 do
		sum = sum * 31 + string.unpack("<i8", text, at)
	end
	return string.format("%d %x", #text, sum)
end

local function descend(depth)
	if depth == 0 then
		return coroutine.yield(0)
	end
	return depth + descend(depth - 1)
end

for _, mode in ipairs({ "incremental", "generational" }) do
	collectgarbage(mode)

	local records = {}
	for number = 1, 100000 do
		local record = { name = ("n" .. number):rep(1 + number % 23) }
		for field = 1, number % 19 do
			record[field] = number * field
		end
		records[number] = record
	end

	local kept = {}
	for number = 1, #records, 7 do
		kept[#kept + 1] = records[number].name .. table.concat(records[number], ",")
	end
	records = nil
	collectgarbage()
	table.sort(kept)
	print(mode, checksum(table.concat(kept, "\n"):gsub("n1", "<%0>")))

	local suspended, total = {}, 0
	for number = 1, 400 do
		suspended[number] = coroutine.wrap(descend)
		suspended[number](number * 3)
	end
	for number, resume in ipairs(suspended) do
		total = total + resume(number)
	end
	print(mode, total)
end
