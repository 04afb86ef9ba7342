// What the staff's requests and addresses are made of.

import { notify } from "../../alerts.js";
import { coursePath, Problem, send } from "../../api.js";

export const assignmentPath = (course, name, rest) => coursePath(course, `assignments/${encodeURIComponent(name)}/${rest}`);

export const mayGrade = (course) => !course.archived;

export const mayTeach = (course) => course.role === "instructor" && !course.archived;

export const base64Of = (blob) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(";base64,")[1] ?? "");
    reader.onerror = () => reject(new Problem(400, `${blob.name} cannot be read. If it has changed, choose it again.`));
    reader.readAsDataURL(blob);
  });

/** As bytes, since only the service knows every encoding in which a learning platform saves its files. */
export const attached = async (file) => ({ name: file.name, content: await base64Of(file) });

/** For a refusal that concerns one part of a view, and should leave the rest on the screen. */
export const orRefusal = (answer) =>
  answer.catch((problem) => (problem.status === 401 || problem.mayPass !== false ? Promise.reject(problem) : { refusal: problem.message }));

/** Asks for a change to an assignment, and says what came of it. */
export async function change({ course, summary, onDone }, path, body) {
  const answer = await send("POST", assignmentPath(course, summary.name, path), body);
  notify(answer.summary);
  onDone();
  return answer;
}
